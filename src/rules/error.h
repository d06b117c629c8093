/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_ERROR_H
#define SRC_RULES_ERROR_H

#include "src/rules/rule.h"

#define RULE_ERRORS_MAX 20
#define RULE_ERROR_TEXT_SIZE 1024

struct rule_error {
	/* Lines and columns count from 1, in characters. Line 0 means the whole file. */
	uint32_t line;
	uint32_t column;
	enum rule_backend backend;
	char rule[RULE_NAME_MAX + 1]; /* This is empty if the rule has no name yet. */
	char cause[384]; /* The text ends with a suggested fix. */
};

/* The list starts zeroed. Parsing stops when it is full. */
struct rule_errors {
	size_t count;
	bool lacked_memory;
	struct rule_error list[RULE_ERRORS_MAX];
};

/* Adds an error at the start of the rule, which may be NULL. Returns NULL if the list is full. */
struct rule_error *rule_errors_add(struct rule_errors *errors, const struct rule *rule,
				   const char *format, ...) PRINTF(3, 4);
void rule_errors_no_memory(struct rule_errors *errors);
/* Writes "source:line:column: rule NAME: cause" and returns text. */
char *rule_error_format(const struct rule_error *error, const char *source, char *text,
			size_t size);

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_PARSE_H
#define SRC_RULES_PARSE_H

/* The rule language. Each function returns NULL, with at least one error, for bad input. */

#include "src/rules/set.h"

#define RULE_FILE_MAX (256U << 20)
#define RULE_LINE_MAX 4096

struct rule_list {
	struct rule **rules;
	size_t count;
};

/* A file's bytes and then a NUL, for the caller to free. A pipe will do. */
char *rule_fd_read(int fd, size_t *len, struct rule_errors *errors);
char *rule_file_read(const char *path, size_t *len, struct rule_errors *errors);

/* Each rule by itself; false on error. The text may be in UTF-8, UTF-16 or Latin-1. */
bool rule_list_parse(struct rule_list *list, const char *bytes, size_t len,
		     struct rule_errors *errors);
void rule_list_free(struct rule_list *list);

struct rule_set *rule_set_parse(const char *bytes, size_t len, struct rule_errors *errors);
struct rule_set *rule_set_load(const char *path, struct rule_errors *errors);

/* Match terms on operations alone, as a rule with no action; see rule_filter_passes(). */
struct rule *rule_filter_parse(const char *terms, struct rule_errors *errors);

#endif

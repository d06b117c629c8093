/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_RULES_RULES_H
#define UTIL_RULES_RULES_H

#include <stdio.h>

#include "src/rules/control.h"
#include "src/rules/parse.h"
#include "util/command/command.h"

/* file.c */

struct rule_file {
	const char *path;
	bool is_stream;
	char *bytes;
	size_t len;
	struct rule_set *set; /* This is NULL if is_part was true. */
};

/*
 * "-" is stdin. With is_part the file adds to a job's rules, and may jump to tables that it lacks.
 * Returns false after printing errors.
 */
bool rule_file_open(struct rule_file *file, const char *path, bool is_part);
void rule_file_close(struct rule_file *file);

/* predict.c */

/*
 * Predicts the errors that a process with no fabric open will find in a request. The paths of its
 * files (see src/rules/control.h) begin with base.
 */
void predict_errors(const char *base, const char *request_path, struct rule_errors *errors);

/* job.c */

#define EVERY_RANK (-2)

struct job_request {
	const char *dir;
	int rank;
	uint64_t timeout_ns;
	enum control_verb verb;
	const char *source;
	const char *body;
	size_t body_len;
	/* This gets the lines of each reply that says "ok", and may modify them. */
	void (*accepted)(char *lines, void *arg);
	void *arg;
};

/* These count the processes that carried the request out, and those for which it was queued. */
struct job_outcome {
	size_t done;
	size_t queued;
};

/* Sends the request. Returns false, after messages, unless each process did it or queued it. */
bool job_ask(const struct job_request *request, struct job_outcome *outcome);

/* list.c */
int list_job_rules(struct job_request *request, bool as_json);

#endif

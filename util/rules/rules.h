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

/* "-" is stdin. A part may jump to tables that it lacks. Returns false after printing errors. */
bool rule_file_open(struct rule_file *file, const char *path, bool is_part);
void rule_file_close(struct rule_file *file);

/* predict.c */

/* Predicts the errors that an idle process, whose files begin with base, will find in a request. */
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

/* The request was carried out by done processes, and queued for the others. */
struct job_outcome {
	size_t done;
	size_t queued;
};

/* Sends the request. Returns false, after messages, unless each process did it or queued it. */
bool job_ask(const struct job_request *request, struct job_outcome *outcome);

/* list.c */
int list_job_rules(struct job_request *request, bool as_json);

#endif

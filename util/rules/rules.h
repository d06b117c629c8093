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
	struct rule_set *set; /* NULL for a part */
};

/* "-" is stdin. A part may lead to tables that it lacks. False, after messages, on error. */
bool rule_file_open(struct rule_file *file, const char *path, bool is_part);
void rule_file_close(struct rule_file *file);

/* forecast.c */

/* Why an idle process, whose files begin with base, would refuse the request that is in a file. */
void forecast_errors(const char *base, const char *request_path, struct rule_errors *errors);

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
	/* Gets the lines of each reply that says "ok", and may change them. */
	void (*accepted)(char *lines, void *arg);
	void *arg;
};

/* How many processes did it, and for how many it was queued. */
struct job_outcome {
	size_t done;
	size_t queued;
};

/* Asks the job's processes. False, after messages, unless each did it or will. */
bool job_ask(const struct job_request *request, struct job_outcome *outcome);

/* list.c */
int list_job_rules(struct job_request *request, bool as_json);

#endif

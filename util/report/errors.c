/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Failed calls and error completions, by operation and code. */

#include <stdlib.h>

#include "src/text.h"
#include "src/units.h"
#include "util/report/job.h"
#include "util/report/phrases.h"
#include "util/table.h"

struct error {
	unsigned int code;
	int error;
	bool in_completion;
	uint64_t count;
	char message[sizeof(((struct record_error *)0)->message)];
};

/* Error completions with one code, told through the rank and peer whose errors ended first. */
struct failure {
	uint64_t count;
	uint64_t time;
	int rank;
	struct peer peer;
	struct record_error example;
};

struct errors {
	struct map failures;
	struct map by_key;
	struct error **list;
	size_t count;
};

static void add_failure(struct job *job, const struct record_error *block, int rank, uint64_t time)
{
	struct errors *errors = job->errors;
	struct failure *failure =
		map_intern(&errors->failures, (uint64_t)block->error, sizeof(*failure));

	if (!failure->count || time < failure->time)
		*failure = (struct failure){ failure->count, time, rank,
					     *job_peer(job, block->subject.peer), *block };
	failure->count += block->count;
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	struct errors *errors = job->errors =
		job->errors ? job->errors : must_calloc(1, sizeof(*errors));

	RECORD_EACH (record_error, block, record->header, BLOCK_ERROR) {
		uint64_t key = (uint64_t)block->error << 9 | block->subject.code << 1 |
			       !!block->in_completion;
		struct error *error;

		if (block->subject.flags & SUBJECT_INNER)
			continue;
		if (block->in_completion && block->count && !error_is_routine(block))
			add_failure(job, block, job->processes[process].rank,
				    block->last + record->header->wall_offset);
		if (!job_admits(job, process, block->subject))
			continue;
		error = map_intern(&errors->by_key, key, sizeof(*error));
		error->code = block->subject.code;
		error->error = block->error;
		error->in_completion = block->in_completion;
		error->count += block->count;
		if (!*error->message)
			TEXT_COPY(error->message, block->message);
	}
}

static int by_operation(const void *left, const void *right)
{
	const struct error *a = *(struct error *const *)left, *b = *(struct error *const *)right;

	return a->code != b->code ? compare_u64(a->code, b->code) : a->error - b->error;
}

static int earliest_first(const void *left, const void *right)
{
	return compare_u64((*(struct failure *const *)left)->time,
			   (*(struct failure *const *)right)->time);
}

static void report_failure(struct job *job, const struct failure *failure)
{
	const struct record_error *example = &failure->example;
	char *message = *example->message ?
				must_format("The provider said: %s.", example->message) :
				must_format("The provider gave no message.");

	job_add_finding(
		job, "error-completion",
		"%s completed with %s, among them rank %d's %s. %s Run 'fiscope pending' for "
		"the operations before it, and the job with FI_LOG_LEVEL=warn for the cause.",
		phrase_count(failure->count, "operation").text, words_of_error(example->error).text,
		failure->rank, phrase_transfer(example->subject.code, &failure->peer).text,
		message);
	free(message);
}

static void finish(struct job *job)
{
	size_t count;
	struct failure **failures =
		(struct failure **)map_sorted(&job->errors->failures, &count, earliest_first);

	for (size_t i = 0; i < count; i++)
		report_failure(job, failures[i]);
	free(failures);
	job->errors->list = (struct error **)map_sorted(&job->errors->by_key, &job->errors->count,
							by_operation);
}

static void print_text(const struct job *job, FILE *out)
{
	struct table table = TABLE("<operation", "<error", "count", "<in", "<provider's message");

	for (size_t i = 0; i < job->errors->count; i++) {
		const struct error *error = job->errors->list[i];

		if (!fiscope_op_is_transfer(error->code) && !error->in_completion)
			continue;
		table_text(&table, error->code ? fiscope_op_name(error->code) : "(unknown)");
		table_text(&table, words_of_error(error->error).text);
		table_text(&table, words_of_count(error->count).text);
		table_text(&table, error->in_completion ? "completion" : "call");
		table_text(&table, error->message);
	}
	table_print(&table, "Errors", out);
}

static void print_json(const struct job *job, struct json *json)
{
	json_open_array(json, "errors");
	for (size_t i = 0; i < job->errors->count; i++) {
		const struct error *error = job->errors->list[i];

		json_open_object(json, NULL);
		json_string(json, "op", error->code ? fiscope_op_name(error->code) : NULL);
		json_int(json, "code", error->error);
		json_string(json, "name", words_of_error(error->error).text);
		json_uint(json, "count", error->count);
		json_string(json, "in", error->in_completion ? "completion" : "call");
		json_string(json, "message", error->message);
		json_close_object(json);
	}
	json_close_array(json);
}

static void free_errors(struct job *job)
{
	if (!job->errors)
		return;
	free(job->errors->list);
	map_free_values(&job->errors->failures);
	map_free_values(&job->errors->by_key);
	free(job->errors);
}

const struct section errors_section = { merge, finish, print_text, print_json, free_errors };

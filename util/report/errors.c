/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Failed calls and error completions, by operation and code. */

#include <stdlib.h>
#include <string.h>

#include "src/text.h"
#include "src/units.h"
#include "util/report/job.h"
#include "util/table.h"

struct error {
	unsigned int code;
	int error;
	bool in_completion;
	uint64_t count;
	char message[sizeof(((struct record_error *)0)->message)];
};

struct errors {
	struct map by_key;
	struct error **list;
	size_t count;
};

/* The command does not link to libfabric, whose own codes start at 256. */
static const char *error_name(int error)
{
	static const char *const own[] = {
		"EOTHER",   "ETOOSMALL", "EOPBADSTATE", "EAVAIL",	"EBADFLAGS", "ENOEQ",
		"EDOMAIN",  "ENOCQ",	 "ECRC",	"ETRUNC",	"ENOKEY",    "ENOAV",
		"EOVERRUN", "ENORX",	 "ENOMR",	"EFIREWALLADDR"
	};
	const char *name = strerrorname_np(error);

	if (error >= FI_ERRNO_OFFSET && error - FI_ERRNO_OFFSET < (int)ARRAY_SIZE(own))
		return own[error - FI_ERRNO_OFFSET];
	return name ? name : "unknown";
}

static void merge(struct job *job, const struct record *record, size_t process UNUSED)
{
	struct errors *errors = job->errors =
		job->errors ? job->errors : must_calloc(1, sizeof(*errors));

	RECORD_EACH (record_error, block, record->header, BLOCK_ERROR) {
		uint64_t key = (uint64_t)block->error << 9 | block->subject.code << 1 |
			       !!block->in_completion;
		struct error *error;

		if (block->subject.flags & SUBJECT_INNER)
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

static void finish(struct job *job)
{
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
		table_cell(&table, "FI_%s", error_name(error->error));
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
		char name[32];

		snprintf(name, sizeof(name), "FI_%s", error_name(error->error));
		json_open_object(json, NULL);
		json_string(json, "op", error->code ? fiscope_op_name(error->code) : NULL);
		json_int(json, "code", error->error);
		json_string(json, "name", name);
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
	map_free_values(&job->errors->by_key);
	free(job->errors);
}

const struct section errors_section = { merge, finish, print_text, print_json, free_errors };

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/report/job.h"

#include <stdlib.h>
#include <string.h>

#include "src/text.h"
#include "util/install.h"

#define JSON_SCHEMA 1

static const struct section *const sections[] = {
	&processes_section, &findings_section, &ops_section,   &errors_section,
	&rules_section,	    &ports_section,    &notes_section,
};

#define EACH_SECTION(function, ...)                       \
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) \
		if (sections[i]->function)                \
	sections[i]->function(__VA_ARGS__)

static void merge_file(const char *path, void *arg)
{
	struct job *job = arg;
	struct record record;
	const char *problem = record_load(&record, path);

	if (problem) {
		say("skipping %s: %s", path, problem);
		job_add_finding(job, "damaged-record", "The record %s was left out: %s.", path,
				problem);
		return;
	}
	PUSH(job->processes, job->process_count);
	EACH_SECTION(merge, job, &record, job->process_count - 1);
	record_free(&record);
}

int job_load(struct job *job, const char *dir)
{
	int count;

	*job = (struct job){ 0 };
	count = record_dir_each(dir, merge_file, job);
	if (job->process_count) {
		EACH_SECTION(finish, job);
		return 0;
	}
	if (count < 0)
		say("cannot read the job directory %s: %s", dir, strerror(-count));
	else
		say("%s holds no %srecords", dir, count ? "readable " : "");
	if (!count)
		fputs(mpi_advice, stderr);
	job_free(job);
	return -1;
}

void job_free(struct job *job)
{
	EACH_SECTION(free, job);
}

void job_print_text(const struct job *job, FILE *out)
{
	EACH_SECTION(text, job, out);
}

void job_print_json(const struct job *job, FILE *out)
{
	struct json json = { .out = out };

	json_open_object(&json, NULL);
	json_uint(&json, "schema", JSON_SCHEMA);
	EACH_SECTION(json, job, &json);
	json_close_object(&json);
}

void *map_intern(struct map *map, uint64_t key, size_t size)
{
	void *value = map_get(map, key);

	if (!value && map_put(map, key, value = must_calloc(1, size)))
		must_exist(NULL);
	return value;
}

void **map_sorted(const struct map *map, size_t *count, int (*compare)(const void *, const void *))
{
	void **values = NULL, *value;
	size_t cursor = 0;

	*count = 0;
	while ((value = map_next(map, &cursor)))
		*PUSH(values, *count) = value;
	if (values)
		qsort(values, *count, sizeof(*values), compare);
	return values;
}

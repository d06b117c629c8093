/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_REPORT_JOB_H
#define UTIL_REPORT_JOB_H

/* All the records of a directory, merged one at a time. */

#include <stdio.h>

#include "src/map.h"
#include "src/record/reader.h"
#include "util/command.h"
#include "util/json.h"

struct process {
	int rank; /* one is made up for a process that had none */
	bool rank_assigned;
	int pid;
	int size;
	enum process_state state;
	uint64_t flags; /* enum record_flag */
	uint64_t started; /* since 1970 */
	uint64_t duration;
	uint32_t libfabric_version;
	char *host;
	char *job;
	char *command;
	char *provider;
	char *domain;
};

struct finding {
	const char *id;
	char *text;
};

struct job {
	struct process *processes; /* in the order in which they were merged */
	size_t process_count;
	struct finding *findings;
	size_t finding_count;
	/* Each belongs to the section of its name. */
	struct ops *ops;
	struct errors *errors;
	struct ports *ports;
	struct rules *rules;
	struct notes *notes;
};

/* One topic of the report. Every function is optional. */
struct section {
	/* The record's process is job->processes[process]; its rank is not final until finish. */
	void (*merge)(struct job *job, const struct record *record, size_t process);
	void (*finish)(struct job *job); /* adds the findings */
	void (*text)(const struct job *job, FILE *out);
	void (*json)(const struct job *job, struct json *json);
	void (*free)(struct job *job);
};

extern const struct section processes_section, findings_section, ops_section, errors_section,
	ports_section, rules_section, notes_section;

/* Returns nonzero, after a message, if the directory holds no record that can be read. */
int job_load(struct job *job, const char *dir);
void job_free(struct job *job);

void job_print_text(const struct job *job, FILE *out);
void job_print_json(const struct job *job, FILE *out);
void job_print_csv(const struct job *job, FILE *out);

/* id must outlast the job. */
void job_add_finding(struct job *job, const char *id, const char *format, ...) PRINTF(3, 4);

/* The value under key, which is made of zeroes on first use. */
void *map_intern(struct map *map, uint64_t key, size_t size);
/* The map's values in order, for the caller to free. compare gets pointers to them. */
void **map_sorted(const struct map *map, size_t *count, int (*compare)(const void *, const void *));

static inline int compare_u64(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

#endif

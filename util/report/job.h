/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_REPORT_JOB_H
#define UTIL_REPORT_JOB_H

/*
 * All the records of a directory. They are read twice and never held: once to learn who owns
 * each address, and once to merge them.
 */

#include <stdio.h>

#include "src/map.h"
#include "src/record/reader.h"
#include "src/record/roster.h"
#include "util/command.h"
#include "util/json.h"
#include "util/report/filter.h"

#define JSON_SCHEMA 1

struct process {
	int rank; /* one is made up for a process that had none */
	bool rank_assigned;
	int pid;
	enum process_state state;
	uint64_t stopped_for; /* nonzero if it lives, but its heart does not beat */
	uint64_t flags; /* enum record_flag */
	uint64_t started; /* since 1970 */
	uint64_t duration;
	uint64_t starved;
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

/* Whom a record's peer id stands for. */
struct peer {
	int rank; /* NO_RANK for any source, and for an address that no record claims */
	bool on_same_host;
	struct address address; /* its text is "" for any source */
};

struct job_options {
	struct filter filter; /* narrows the tables; findings are about the whole job */
	bool detail;
	bool quiet;
	bool keep_latencies; /* each process's own histogram */
};

struct job {
	struct job_options options;
	struct process *processes; /* in the order in which they were merged */
	size_t process_count;
	size_t *by_rank; /* indexes of processes, from finish on */
	int size; /* as the launcher gave it, or 0 */
	uint64_t start; /* since 1970 */
	uint64_t end;
	struct map peer_ids; /* of the record that is being merged */
	struct finding *findings;
	size_t finding_count;
	/* Each belongs to the section of its name. */
	struct ops *ops;
	struct traffic *traffic;
	struct peers *peers;
	struct pending *pending;
	struct pace *pace;
	struct latencies *slow_links;
	struct stalls *stalls;
	struct resources *resources;
	struct errors *errors;
	struct ports *ports;
	struct nics *nics;
	struct rules *rules;
	struct notes *notes;
};

/* One topic of the report. Every function is optional. */
struct section {
	/* The record's process is job->processes[process], which moves until finish. */
	void (*merge)(struct job *job, const struct record *record, size_t process);
	void (*finish)(struct job *job); /* adds the findings */
	void (*text)(const struct job *job, FILE *out);
	void (*json)(const struct job *job, struct json *json);
	void (*free)(struct job *job);
};

extern const struct section processes_section, findings_section, ops_section, traffic_section,
	peers_section, pending_section, pace_section, slow_links_section, stalls_section,
	resources_section, errors_section, ports_section, nics_section, rules_section,
	notes_section;

/* These return nonzero, after a message, if the directory holds no record that can be read. */
int job_load(struct job *job, const char *dir);
int job_load_with(struct job *job, const char *dir, const struct job_options *options);
void job_free(struct job *job);

void job_print_text(const struct job *job, FILE *out);
void job_print_tables(const struct job *job, FILE *out); /* the text, less heading and findings */
void job_print_json(const struct job *job, FILE *out);
void job_print_csv(const struct job *job, FILE *out);
void job_print_html(const struct job *job, FILE *out);
void job_print_prometheus(const struct job *job, FILE *out);

/* While a record is being merged. Never NULL. */
const struct peer *job_peer(const struct job *job, uint32_t id);
bool job_admits(const struct job *job, size_t process, struct subject subject);

/* From finish on. The rank's first process, or NULL if it left no record. */
const struct process *job_process_of(const struct job *job, int rank);
bool job_shows(const struct job *job, const struct process *process);
/* "4 processes over tcp, libfabric 1.17, 2 s; 1 killed". The caller frees it. */
char *job_summary(const struct job *job);
/* Like process_state_name(), but also "stopped". */
const char *process_condition(const struct process *process);

/* id must outlast the job. */
void job_add_finding(struct job *job, const char *id, const char *format, ...) PRINTF(3, 4);
void json_finding(struct json *json, const struct finding *finding);

static inline int compare_u64(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* Two ranks as one sort key, in which NO_RANK comes last. */
static inline uint64_t rank_pair(int first, int second)
{
	return (uint64_t)(uint32_t)first << 32 | (uint32_t)second;
}

static inline void tally_add(struct fiscope_tally *sum, const struct fiscope_tally *tally)
{
	sum->count += tally->count;
	sum->bytes += tally->bytes;
	sum->completed += tally->completed;
	sum->received += tally->received;
}

static inline bool is_own_transfer(struct subject subject)
{
	return fiscope_op_is_transfer(subject.code) && !(subject.flags & SUBJECT_INNER);
}

static inline bool cell_is_used(const struct record_cell *cell)
{
	return cell->tally.count || cell->eagain || cell->errors;
}

/* Cancelling a receive and probing in vain are everyday things. */
static inline bool error_is_routine(const struct record_error *block)
{
	return block->error == FI_ECANCELED ||
	       (block->error == FI_ENOMSG &&
		(!block->subject.code || block->subject.code == FISCOPE_OP_TRECVMSG));
}

static inline bool is_receive(unsigned int code)
{
	return fiscope_op_traits(code) & FISCOPE_RECV;
}

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_VIEWS_TABLES_H
#define UTIL_VIEWS_TABLES_H

/*
 * These tables take their rows from a source, which is a struct report unless a comment names
 * another. A view shares another table's columns (see util/table/table.h).
 */

#include "util/analysis/shares.h"
#include "util/findings/phrases.h"
#include "util/views/report.h"

#define TABLE(name, where) extern const struct table name##_table;
#include "util/views/tables.def"
#undef TABLE

/* totals_table nests this one. */
extern const struct table inner_list_table;

/* fiscope top shows these views. */
extern const struct table top_sites_table;
const struct table *top_ranks_table(const struct job *job);

/* fiscope diff subtracts these views, whose headings are the names of its metrics. */
extern const struct table time_metrics_table, site_metrics_table, count_metrics_table,
	latency_metrics_table, setting_values_table;
/* Its source is an array of two reports, and its rows are the findings that the second lacks. */
extern const struct table unshared_findings_table;

/* fiscope pending shows these. */
extern const struct table waits_table, rank_backlogs_table;

/* One process is a row of ranks_table, and the source of the tables of its transfers. */
struct rank_row {
	const struct job *job;
	const struct process *process;
};

extern const struct table outstanding_list_table, latest_list_table, refused_table, latest_table;

/* Returns the end of a long C++ name, from after a "::" if it can. */
const char *function_tail(const char *function);
/* Gives the frame's file, which text shows with its line. */
struct value as_source_line(const struct frame *frame);
/* Adds up the times of shares->sites[first] and of all later sites. */
struct times sites_total(const struct shares *shares, size_t first);
/* Adds up the MPI calls of all threads of a process. */
struct call_totals mpi_totals_of(const struct process *process);

static inline const struct job *job_of(const void *report)
{
	return &((const struct report *)report)->job;
}

/* The clock of a process that has ended goes on with the job's, so that its rates fall to zero. */
static inline uint64_t clock_of(const struct job *job, const struct process *process)
{
	return process->state == PROCESS_RUNNING ? process->duration :
						   elapsed(process->started, job->end);
}

static inline struct value as_rank(int rank)
{
	return KNOWN_IF(rank != NO_RANK, rank);
}

static inline struct value as_address(const struct peer *peer)
{
	return KNOWN_IF(*peer->address.text, peer->address.text);
}

static inline struct value as_share(uint64_t part, uint64_t whole)
{
	return KNOWN_IF(whole, share_in(part, whole));
}

static inline double communicating_share(const struct times *times)
{
	return share_in(times_communicating(times), times->whole);
}

/* Gives the bytes that a receive got, or that any other operation sent. */
static inline struct value as_moved(unsigned int code, const struct record_totals *totals,
				    bool lengths_unknown)
{
	if (!is_receive(code))
		return as_uint(totals->bytes);
	return lengths_unknown ? as_shown("unknown", as_null()) : as_uint(totals->received);
}

#endif

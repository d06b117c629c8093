/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This file has the tables of the whole job's time, and the sentence that sums it up. */

#include "util/views/profile.h"

#include <stdlib.h>

#include "util/analysis/shares.h"
#include "util/views/tables.h"

static char *mpi_sentence(const struct shares *shares)
{
	const struct times *total = &shares->total;
	double inside = communicating_share(total);
	double late = share_in(total->late, times_communicating(total));
	struct phrase why = { "" };

	if (shares->process_count > 1 && inside * (double)total->samples >= MIN_SAMPLES_IN_MPI) {
		if (late >= 0.9)
			phrase_append(&why, ", nearly all of it waiting for late ranks");
		else if (late >= 0.05)
			phrase_append(&why, ", and %.0f%% of that is waiting for late ranks",
				      100 * late);
	}
	return must_format("%.*f%% of the time is in MPI%s.", inside < 0.0995, 100 * inside,
			   why.text);
}

char *profile_sentence(const struct job *job)
{
	const struct times *total = &job->shares->total;
	uint64_t communicating = times_communicating(total);
	double waiting = share_in(times_waiting(total), communicating);

	if (!shares_are_telling(job->shares))
		return NULL;
	if (job->shares->is_exact)
		return mpi_sentence(job->shares);
	if (waits_may_be_unseen(job))
		return must_format(
			"At least %.0f%% of the time is communication; waits in shared memory are unseen.",
			100 * share_in(communicating, total->whole));
	if (!communicating)
		return must_format("No time was seen in communication.");
	if (waiting >= 0.9)
		return must_format("%.0f%% of the time is communication, nearly all of it waiting.",
				   100 * share_in(communicating, total->whole));
	return must_format("%.0f%% of the time is communication, and %.0f%% of that is waiting.",
			   100 * share_in(communicating, total->whole), 100 * waiting);
}

#define PROFILE_COLUMNS(COLUMN)                                                              \
	COLUMN(profiled_ns, "time", UNIT_NS | TOTAL, row->whole)                             \
	COLUMN(samples, NULL, UNIT_COUNT | TOTAL, row->samples)                              \
	COLUMN(communicating, "communicating", UNIT_SHARE,                                   \
	       as_share(times_communicating(row), row->whole))                               \
	COLUMN(waiting, "waiting", UNIT_SHARE, as_share(times_waiting(row), row->whole))     \
	COLUMN(cpu_wait, "kept from a CPU", UNIT_SHARE, as_share(row->cpu_wait, row->whole)) \
	COLUMN(communicating_ns, NULL, UNIT_NS | TOTAL | EXTRA, times_communicating(row))    \
	COLUMN(waiting_ns, NULL, UNIT_NS | TOTAL | EXTRA, times_waiting(row))                \
	COLUMN(outside_ns, NULL, UNIT_NS | TOTAL | EXTRA, row->ns[USE_OUTSIDE])
DEFINE_COLUMNS(profile_columns, struct times, PROFILE_COLUMNS);

static void add_profile(struct rows *rows, const void *report)
{
	if (job_of(report)->shares->total.whole)
		rows_add(rows, &job_of(report)->shares->total);
}

const struct table profile_table = {
	.name = "profile",
	.columns = &profile_columns,
	.rows = add_profile,
	.layout = LAYOUT_OBJECT,
	.metrics = METRICS(
		METRIC("profiled_seconds", "profiled_ns",
		       "The time of all ranks that the ratios are of."),
		METRIC("communicating_ratio", "communicating", "The share spent in communication."),
		METRIC("waiting_ratio", "waiting",
		       "The share spent waiting, which is part of that."),
		METRIC("cpu_wait_ratio", "cpu_wait", "The share spent waiting for a CPU.")),
};

const struct table time_metrics_table = {
	.columns = &profile_columns,
	.rows = add_profile,
	.pick = PICK("profiled_ns=run-time", "communicating_ns=communication-time",
		     "waiting_ns=waiting-time", "outside_ns=other-time"),
};

/*
 * From record format 3 on, the samples add up to the measured time. That ends once a long run thins
 * them, keeping only some (see src/record/samples.h).
 */
static bool has_unthinned_measured_samples(const struct job *job)
{
	for (size_t i = 0; i < job->process_count; i++) {
		const struct thread *thread = job->processes[i].profile.counted;

		if (thread && (thread->level || job->processes[i].mpi_layer == LAYER_PREDATED))
			return false;
	}
	return true;
}

void note_profile_method(struct rows *rows, const struct job *job)
{
	const struct shares *shares = job->shares;
	uint64_t points = (uint64_t)(200 * share_error(0.5, samples_per_rank(shares)) + 0.5);
	uint64_t start_up = 0, shutdown = 0;
	struct phrase apart = { "" };

	for (size_t i = 0; i < job->process_count && !job->options.has_window; i++) {
		start_up = max_u64(start_up, job->processes[i].profile.start_up_ns);
		shutdown = max_u64(shutdown, job->processes[i].profile.shutdown_ns);
	}
	if (start_up || shutdown)
		phrase_append(&apart, ". The times leave out");
	if (start_up)
		phrase_append(&apart, " %s %s", format_ns(start_up).text,
			      shares->is_exact ? "in MPI_Init" : "of start-up");
	if (shutdown)
		phrase_append(&apart, "%s %s %s", start_up ? " and" : "", format_ns(shutdown).text,
			      shares->is_exact ? "in MPI_Finalize" : "of shutdown");
	if (shares->is_exact)
		rows_note(rows, "Every MPI call is timed%s.", apart.text);
	else if (has_unthinned_measured_samples(job))
		rows_note(rows, "Shares are from the calls that were timed, in steps of %s%s.",
			  format_ns(slot_length(0)).text, apart.text);
	else
		rows_note(rows, "Shares are within about %s, from %s a rank%s.",
			  phrase_count(max_u64(1, points), "point").text,
			  phrase_count((uint64_t)samples_per_rank(shares), "sample").text,
			  apart.text);
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How the time divides: for the job, and by rank. */

#include "util/views/profile.h"

#include <stdlib.h>

#include "util/analysis/shares.h"
#include "util/views/tables.h"

#define RANKS_AT_EACH_END 4
/* With less time in MPI, too few samples fall in it to tell what it was for. */
#define LEAST_SAMPLES_IN_MPI 20

struct value as_share(uint64_t part, uint64_t whole)
{
	return known_if(whole, as_real(share_in(part, whole)));
}

static char *mpi_sentence(const struct shares *shares)
{
	const struct times *total = &shares->total;
	double inside = share_in(times_communicating(total), total->whole);
	double late = share_in(total->late, times_communicating(total));
	struct phrase why = { "" };

	if (shares->process_count > 1 && inside * (double)total->samples >= LEAST_SAMPLES_IN_MPI) {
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

static const struct column profile_columns[] = {
	COLUMN("profiled_ns", NULL, UNIT_NS),	   COLUMN("samples", NULL, UNIT_COUNT),
	COLUMN("communicating", NULL, UNIT_SHARE), COLUMN("waiting", NULL, UNIT_SHARE),
	COLUMN("cpu_wait", NULL, UNIT_SHARE),
};

static void add_profile(struct rows *rows, const void *report)
{
	const struct times *total = &job_of(report)->shares->total;

	if (total->whole)
		ROW(rows, as_uint(total->whole), as_uint(total->samples),
		    as_share(times_communicating(total), total->whole),
		    as_share(times_waiting(total), total->whole),
		    as_share(total->cpu_wait, total->whole));
}

static const struct family profile_families[] = {
	{ "profiled_seconds", "profiled_ns", "", "The time of all ranks that the ratios are of." },
	{ "communicating_ratio", "communicating", "", "The share spent in communication." },
	{ "waiting_ratio", "waiting", "", "The share spent waiting, which is part of that." },
	{ "cpu_wait_ratio", "cpu_wait", "", "The share spent waiting for a CPU." },
};

const struct table profile_table = {
	.name = "profile",
	COLUMNS(profile_columns),
	.rows = add_profile,
	.layout = LAYOUT_OBJECT,
	FAMILIES(profile_families),
};

static const struct column efficiency_columns[] = {
	COLUMN("parallel", NULL, UNIT_SHARE),
	COLUMN("load_balance", NULL, UNIT_SHARE),
	COLUMN("communication", NULL, UNIT_SHARE),
};

static void add_efficiency(struct rows *rows, const void *report)
{
	const struct shares *shares = job_of(report)->shares;

	if (shares->is_exact)
		ROW(rows, as_real(shares->efficiency.parallel),
		    as_real(shares->efficiency.load_balance),
		    as_real(shares->efficiency.communication));
}

static const struct family efficiency_families[] = {
	{ "parallel_efficiency_ratio", "parallel", "",
	  "The mean time outside MPI over the run's." },
	{ "load_balance_ratio", "load_balance", "", "The mean time outside MPI over the longest." },
	{ "communication_efficiency_ratio", "communication", "",
	  "The longest time outside MPI over the run's." },
};

const struct table efficiency_table = {
	.name = "efficiency",
	COLUMNS(efficiency_columns),
	.rows = add_efficiency,
	.layout = LAYOUT_OBJECT,
	FAMILIES(efficiency_families),
};

struct ranked {
	int rank;
	const struct times *times;
};

static int least_communicating_first(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;
	double difference = share_in(times_communicating(a->times), a->times->whole) -
			    share_in(times_communicating(b->times), b->times->whole);

	return difference < 0 ? -1 : difference > 0 ? 1 : a->rank - b->rank;
}

static const struct column rank_time_columns[] = {
	COLUMN(NULL, "rank", UNIT_PLAIN),
	COLUMN(NULL, "time", UNIT_NS),
	COLUMN(NULL, "in MPI", UNIT_SHARE),
	COLUMN(NULL, "waiting for late ranks", UNIT_SHARE),
	COLUMN(NULL, "communicating", UNIT_SHARE),
	COLUMN(NULL, "waiting", UNIT_SHARE),
	COLUMN(NULL, "kept from a CPU", UNIT_SHARE),
};

/* From format 3 on the samples add up to the measured time, until they are thinned. */
static bool has_unthinned_measured_samples(const struct job *job)
{
	for (size_t i = 0; i < job->process_count; i++) {
		const struct thread *thread = job->processes[i].profile.counted;

		if (thread && (thread->level || job->processes[i].mpi_layer == LAYER_PREDATED))
			return false;
	}
	return true;
}

static void note_what_is_profiled(struct rows *rows, const struct job *job)
{
	const struct shares *shares = job->shares;
	uint64_t points = (uint64_t)(200 * share_error(0.5, samples_per_rank(shares)) + 0.5);
	uint64_t start_up = 0, shutdown = 0;
	struct phrase apart = { "" };

	for (size_t i = 0; i < job->process_count && !job->options.has_window; i++) {
		start_up = max_u64(start_up, job->processes[i].profile.start_up_ns);
		shutdown = max_u64(shutdown, job->processes[i].profile.shutdown_ns);
	}
	if (start_up)
		phrase_append(&apart, ", without %s of start-up", words_of_ns(start_up).text);
	if (shutdown)
		phrase_append(&apart, "%s %s of shutdown", start_up ? " and" : ", without",
			      words_of_ns(shutdown).text);
	if (shares->is_exact)
		rows_note(rows, "Every MPI call is timed%s.", apart.text);
	else if (has_unthinned_measured_samples(job))
		rows_note(rows, "Shares are from the calls that were timed, in steps of %s%s.",
			  words_of_ns(slot_length(0)).text, apart.text);
	else
		rows_note(rows, "Shares are within about %s, from %s a rank%s.",
			  phrase_count(max_u64(1, points), "point").text,
			  phrase_count((uint64_t)samples_per_rank(shares), "sample").text,
			  apart.text);
}

static void add_rank(struct rows *rows, const struct shares *shares, struct ranked ranked)
{
	const struct times *times = ranked.times;
	struct value communicating = as_share(times_communicating(times), times->whole);

	ROW(rows, as_int(ranked.rank), as_uint(times->whole),
	    present_if(shares->is_exact, communicating),
	    present_if(shares->is_exact && samples_per_rank(shares) >= LEAST_SAMPLES_IN_MPI,
		       as_share(times->late, times->whole)),
	    present_if(!shares->is_exact, communicating),
	    present_if(!shares->is_exact, as_share(times_waiting(times), times->whole)),
	    as_share(times->cpu_wait, times->whole));
}

static void add_rank_times(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);
	struct ranked *ranks;
	size_t count = 0;
	bool abridged;

	if (!shares_are_telling(job->shares))
		return;
	ranks = must_calloc(job->process_count, sizeof(*ranks));
	for (size_t place = 0; place < job->process_count; place++) {
		const struct times *times = &job->processes[place].times;

		if (times->whole && job_shows(job, &job->processes[place]))
			ranks[count++] = (struct ranked){ job->processes[place].rank, times };
	}
	abridged = !job->options.detail && count > 2 * RANKS_AT_EACH_END + 1;
	if (abridged) {
		qsort(ranks, count, sizeof(*ranks), least_communicating_first);
		rows_retitle(rows,
			     "Time by rank: the least, the median and the most communicating");
	}
	for (size_t i = 0; i < count; i++)
		if (!abridged || i < RANKS_AT_EACH_END || i == count / 2 ||
		    i >= count - RANKS_AT_EACH_END)
			add_rank(rows, job->shares, ranks[i]);
	note_what_is_profiled(rows, job);
	free(ranks);
}

const struct table rank_times_table = {
	.title = "Time by rank",
	COLUMNS(rank_time_columns),
	.rows = add_rank_times,
};

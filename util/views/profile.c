/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* How the time divides: for the job, by rank and by thread. */

#include "util/views/profile.h"

#include <stdlib.h>

#include "util/model/shares.h"
#include "util/views/tables.h"

#define RANKS_AT_EACH_END 4

struct value as_share(uint64_t part, uint64_t whole)
{
	return known_if(whole, as_real(share_in(part, whole)));
}

char *profile_sentence(const struct job *job)
{
	const struct times *total = &job->shares->total;
	uint64_t communicating = times_communicating(total);
	double waiting = share_in(times_waiting(total), communicating);

	if (!shares_are_telling(job->shares))
		return NULL;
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
	COLUMN(NULL, "communicating", UNIT_SHARE),
	COLUMN(NULL, "waiting", UNIT_SHARE),
	COLUMN(NULL, "kept from a CPU", UNIT_SHARE),
};

static void note_what_is_profiled(struct rows *rows, const struct job *job)
{
	const struct shares *shares = job->shares;
	uint64_t points = (uint64_t)(200 * share_error(0.5, samples_per_rank(shares)) + 0.5);
	uint64_t start_up = 0, shutdown = 0;
	struct phrase apart = { "" };

	for (size_t i = 0; i < job->process_count && !job->options.has_window; i++) {
		start_up = max_u64(start_up, job->profile->processes[i].start_up_ns);
		shutdown = max_u64(shutdown, job->profile->processes[i].shutdown_ns);
	}
	if (start_up)
		phrase_append(&apart, ", without %s of start-up", words_of_ns(start_up).text);
	if (shutdown)
		phrase_append(&apart, "%s %s of shutdown", start_up ? " and" : ", without",
			      words_of_ns(shutdown).text);
	rows_note(rows, "Shares are within about %s, from %s a rank%s.",
		  phrase_count(max_u64(1, points), "point").text,
		  phrase_count((uint64_t)samples_per_rank(shares), "sample").text, apart.text);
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
		const struct times *times = &job->shares->processes[job->by_rank[place]];

		if (times->whole && job_shows(job, job_nth(job, place)))
			ranks[count++] = (struct ranked){ job_nth(job, place)->rank, times };
	}
	abridged = !job->options.detail && count > 2 * RANKS_AT_EACH_END + 1;
	if (abridged) {
		qsort(ranks, count, sizeof(*ranks), least_communicating_first);
		rows_retitle(rows,
			     "Time by rank: the least, the median and the most communicating");
	}
	for (size_t i = 0; i < count; i++) {
		const struct times *times = ranks[i].times;

		if (!abridged || i < RANKS_AT_EACH_END || i == count / 2 ||
		    i >= count - RANKS_AT_EACH_END)
			ROW(rows, as_int(ranks[i].rank), as_uint(times->whole),
			    as_share(times_communicating(times), times->whole),
			    as_share(times_waiting(times), times->whole),
			    as_share(times->cpu_wait, times->whole));
	}
	note_what_is_profiled(rows, job);
	free(ranks);
}

const struct table rank_times_table = {
	.title = "Time by rank",
	COLUMNS(rank_time_columns),
	.rows = add_rank_times,
};

static const struct column thread_columns[] = {
	COLUMN("rank", "rank", UNIT_PLAIN),
	COLUMN("tid", "thread", UNIT_PLAIN),
	COLUMN("profiled_ns", "time", UNIT_NS),
	COLUMN("communicating_ns", "communicating", UNIT_NS),
	COLUMN("waiting_ns", "waiting", UNIT_NS),
	COLUMN("cpu_wait_ns", NULL, UNIT_NS),
	COLUMN("site", "mostly in", UNIT_TEXT),
};

static void add_thread(struct rows *rows, const struct job *job, const struct thread *thread)
{
	struct site_tally sites = { 0 };
	struct times times = { 0 };

	MOMENT_EACH(moment, job, thread)
	{
		times_add(&times, &moment);
		if (moment.use != USE_OUTSIDE)
			site_tally_add(&sites, &moment);
	}
	if (times_communicating(&times))
		ROW(rows, as_int(job->processes[thread->process].rank), as_int(thread->tid),
		    as_uint(times.whole), as_uint(times_communicating(&times)),
		    as_uint(times_waiting(&times)), as_uint(times.cpu_wait),
		    as_text(sites.top ? sites.top->text : NULL));
	site_tally_free(&sites);
}

static void add_threads(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t place = 0; place < job->process_count; place++) {
		const struct process_profile *profile =
			&job->profile->processes[job->by_rank[place]];

		for (size_t i = 0; i < profile->thread_count; i++)
			if (&profile->threads[i] != profile->counted &&
			    job_shows(job, job_nth(job, place)))
				add_thread(rows, job, &profile->threads[i]);
	}
}

const struct table other_threads_table = {
	.name = "other_threads",
	.title = "Other threads that communicate, which the shares leave out",
	COLUMNS(thread_columns),
	.rows = add_threads,
	.most_rows = 4,
};

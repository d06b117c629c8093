/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Each thread's time: those that call MPI, and those that the shares leave out. */

#include "util/analysis/shares.h"
#include "util/views/tables.h"

struct thread_sum {
	struct site_tally sites;
	struct call_totals calls;
};

static void add_path(const struct path_times *path, void *arg)
{
	struct thread_sum *sum = arg;

	site_tally_add(&sum->sites, path->stack, path->times.whole);
	call_totals_add(&sum->calls, &path->calls);
}

static const struct column columns[] = {
	COLUMN("rank", "rank", UNIT_PLAIN),
	COLUMN("tid", "thread", UNIT_PLAIN),
	COLUMN("main", NULL, UNIT_TEXT),
	COLUMN("profiled_ns", "time", UNIT_NS),
	COLUMN("communicating_ns", "communicating", UNIT_NS),
	COLUMN("waiting_ns", "waiting", UNIT_NS),
	COLUMN("cpu_wait_ns", NULL, UNIT_NS),
	COLUMN("count", "calls", UNIT_COUNT),
	COLUMN("bytes", "bytes", UNIT_BYTES, .dash = true),
	COLUMN("site", "mostly in", UNIT_TEXT),
};

static void add_thread(struct rows *rows, const struct job *job, const struct thread *thread)
{
	const char *name = thread->is_main ? "main" : thread->tid ? NULL : "ended";
	struct thread_sum sum = { 0 };
	struct times times = thread_times(job, thread, 0, add_path, &sum);

	if (times_communicating(&times))
		ROW(rows, as_int(job->processes[thread->process].rank),
		    shown_as(name, known_if(thread->tid, as_int(thread->tid))),
		    as_bool(thread->is_main), as_uint(times.whole),
		    as_uint(times_communicating(&times)), as_uint(times_waiting(&times)),
		    as_uint(times.cpu_wait), present_if(sum.calls.count, as_uint(sum.calls.count)),
		    present_if(sum.calls.count, as_uint(sum.calls.bytes)),
		    as_text(sum.sites.top ? sum.sites.top->text : NULL));
	site_tally_free(&sum.sites);
}

static size_t count_counted(const struct process_profile *profile)
{
	size_t count = 0;

	THREAD_EACH (thread, profile)
		count += thread->is_counted;
	return count;
}

/* People have seen a rank's only counted thread already, as the rank. */
static void add_threads(struct rows *rows, const struct job *job, bool counted)
{
	for (size_t place = 0; place < job->process_count; place++) {
		const struct process_profile *profile = &job->processes[place].profile;

		if (!profile->counted || !job_shows(job, &job->processes[place]) ||
		    (counted && rows->for_people && count_counted(profile) < 2))
			continue;
		THREAD_EACH (thread, profile)
			if (thread->is_counted == counted)
				add_thread(rows, job, thread);
	}
}

static void add_counted_threads(struct rows *rows, const void *report)
{
	add_threads(rows, job_of(report), true);
}

static void add_other_threads(struct rows *rows, const void *report)
{
	add_threads(rows, job_of(report), false);
}

const struct table threads_table = {
	.name = "threads",
	.title = "Threads in MPI; a rank is in MPI while any of them is",
	COLUMNS(columns),
	.rows = add_counted_threads,
	.most_rows = 6,
};

const struct table other_threads_table = {
	.name = "other_threads",
	.title = "Other communication, which the shares leave out",
	COLUMNS(columns),
	.rows = add_other_threads,
	.most_rows = 4,
};

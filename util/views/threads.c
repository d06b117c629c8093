/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These tables have the threads that count in their rank's time profile, and those that do not. */

#include "util/views/tables.h"

struct thread_sum {
	const struct thread *thread;
	struct times times;
	struct site_ranking sites;
	struct call_totals calls;
};

static void add_path(const struct path_times *path, void *arg)
{
	struct thread_sum *sum = arg;

	site_ranking_add(&sum->sites, path->stack, path->times.whole);
	call_totals_add(&sum->calls, &path->calls);
}

static struct value as_thread(const struct thread *thread)
{
	return SHOWN_AS(thread->is_main ? "main" :
			thread->tid	? NULL :
					  "ended",
			KNOWN_IF(thread->tid, thread->tid));
}

#define THREAD_COLUMNS(COLUMN)                                                               \
	COLUMN(rank, "rank", UNIT_PLAIN | KEY,                                               \
	       job_of(source)->processes[row->thread->process].rank)                         \
	COLUMN(tid, "thread", UNIT_PLAIN | RUN_KEY, as_thread(row->thread))                  \
	COLUMN(profiled_ns, "time", UNIT_NS | TOTAL, row->times.whole)                       \
	COLUMN(communicating_ns, "communicating", UNIT_NS | TOTAL,                           \
	       times_communicating(&row->times))                                             \
	COLUMN(waiting_ns, "waiting", UNIT_NS | TOTAL, times_waiting(&row->times))           \
	COLUMN(cpu_wait_ns, NULL, UNIT_NS | TOTAL, row->times.cpu_wait)                      \
	COLUMN(site, "mostly in", UNIT_TEXT, KNOWN_IF(row->sites.top, row->sites.top->text)) \
	COLUMN(main, NULL, UNIT_BOOL | KEY, row->thread->is_main)                            \
	COLUMN(count, "calls", UNIT_COUNT | TOTAL | MINOR,                                   \
	       PRESENT_IF(row->calls.count, row->calls.count))                               \
	COLUMN(bytes, "bytes", UNIT_BYTES | TOTAL | DASH | MINOR,                            \
	       PRESENT_IF(row->calls.count, row->calls.bytes))                               \
	COLUMN(clock_ns, NULL, UNIT_NS | CLOCK | EXTRA,                                      \
	       clock_of(job_of(source), &job_of(source)->processes[row->thread->process]))
DEFINE_COLUMNS(thread_columns, struct thread_sum, THREAD_COLUMNS);

static void add_thread(struct rows *rows, const struct job *job, const struct thread *thread)
{
	struct thread_sum sum = { .thread = thread };

	sum.times = thread_times(job, thread, 0, add_path, &sum);
	if (times_communicating(&sum.times))
		rows_add(rows, &sum);
	site_ranking_free(&sum.sites);
}

static size_t count_counted(const struct process_profile *profile)
{
	size_t count = 0;

	THREAD_EACH (thread, profile)
		count += thread->is_counted;
	return count;
}

/* Text omits a rank's only counted thread, whose figures are those of the rank. */
static void add_threads(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);
	bool counted = rows->table == &threads_table;

	for (size_t i = 0; i < job->process_count; i++) {
		const struct process_profile *profile = &job->processes[i].profile;

		if (!profile->counted || !job_shows(job, &job->processes[i]) ||
		    (counted && rows->for_text && count_counted(profile) < 2))
			continue;
		THREAD_EACH (thread, profile)
			if (thread->is_counted == counted)
				add_thread(rows, job, thread);
	}
}

static const char *const thread_text_columns[] = {
	"rank",	 "tid",	 "profiled_ns", "communicating_ns", "waiting_ns", "count",
	"bytes", "site", NULL
};

const struct table threads_table = {
	.name = "threads",
	.title = "Threads in MPI; a rank is in MPI while any of them is",
	.columns = &thread_columns,
	.rows = add_threads,
	.text_pick = thread_text_columns,
	.most_rows = 6,
};

const struct table other_threads_table = {
	.name = "other_threads",
	.title = "Other communication, which the shares leave out",
	.columns = &thread_columns,
	.rows = add_threads,
	.text_pick = thread_text_columns,
	.most_rows = 4,
};

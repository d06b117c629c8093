/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This file has the table of ranks with its views, and the metrics of the whole job. */

#include <stdlib.h>

#include "util/analysis/clocks.h"
#include "util/views/profile.h"
#include "util/views/tables.h"

#define RANKS_AT_EACH_END 4
#define RECENT_SAMPLES 300
#define RECENT_NS (3 * NS_PER_S)

/* These shorten the expressions that read a struct rank_row. */
#define TRAFFIC (&row->process->traffic)
#define TIMES (&row->process->times)
#define PROFILE (&row->process->profile)
#define BACKLOG (&row->process->backlog)

struct call_totals mpi_totals_of(const struct process *process)
{
	struct call_totals sum = { 0 };

	THREAD_EACH (thread, &process->profile)
		PATH_EACH (path, thread)
			call_totals_add(&sum, &path->calls);
	return sum;
}

static bool is_idle(const struct process *process)
{
	return process->state == PROCESS_RUNNING && process->flags & RECORD_IDLE;
}

static struct value as_state(const struct process *process)
{
	return SHOWN_AS(is_idle(process) ? "idle" : process_condition(process),
			process_state_name(process->state));
}

static struct value as_time(const struct rank_row *row, uint64_t ns)
{
	return KNOWN_IF(PROFILE->counted, ns);
}

static struct value as_late_share(const struct rank_row *row)
{
	return PRESENT_IF(!row->job->clocks->disagree && row->job->shares->is_exact &&
				  samples_per_rank(row->job->shares) >= MIN_SAMPLES_IN_MPI,
			  as_share(TIMES->late, TIMES->whole));
}

static struct value as_recent_share(const struct rank_row *row,
				    uint64_t (*part)(const struct times *times))
{
	const struct thread *thread = PROFILE->counted;
	struct times times = { 0 };

	if (thread)
		times = process_times(row->job, index_of(row->job, row->process),
				      elapsed(thread->is_exact ?
						      RECENT_NS :
						      RECENT_SAMPLES * slot_length(thread->level),
					      thread->end),
				      NULL, NULL);
	return as_share(part(&times), times.whole);
}

static uint64_t time_outside(const struct times *times)
{
	return times->ns[USE_OUTSIDE];
}

static struct value as_latencies(const struct traffic *traffic)
{
	struct histogram histogram = { .samples = traffic->bucket_count, .max = UINT64_MAX };

	for (size_t i = 0; i < traffic->bucket_count; i++)
		histogram.weights[traffic->buckets[i].index] = traffic->buckets[i].weight;
	return as_histogram(&histogram);
}

static uint64_t oldest_of(const struct rank_row *row)
{
	uint64_t oldest;

	outstanding_of(row->job, index_of(row->job, row->process), &oldest);
	return oldest;
}

static uint64_t bytes_moved_by(const struct rank_row *row)
{
	return max_u64(mpi_totals_of(row->process).sent_bytes,
		       TRAFFIC->transmitted_bytes + TRAFFIC->received_bytes);
}

#define RANK_COLUMNS(COLUMN)                                                                       \
	COLUMN(rank, "rank", UNIT_PLAIN | KEY, row->process->rank)                                 \
	COLUMN(host, "host", UNIT_TEXT | RUN_KEY | ELIDED, row->process->host)                     \
	COLUMN(pid, NULL, UNIT_PLAIN | RUN_KEY, row->process->pid)                                 \
	COLUMN(provider, NULL, UNIT_TEXT, row->process->provider)                                  \
	COLUMN(state, "state", UNIT_TEXT, as_state(row->process))                                  \
	COLUMN(domain, NULL, UNIT_TEXT, row->process->domain)                                      \
	COLUMN(job, NULL, UNIT_TEXT, row->process->job)                                            \
	COLUMN(command, NULL, UNIT_TEXT, row->process->command)                                    \
	COLUMN(rank_assigned, NULL, UNIT_BOOL, row->process->rank_assigned)                        \
	COLUMN(complete, NULL, UNIT_BOOL, !(row->process->flags & RECORD_FULL))                    \
	COLUMN(duration_ns, NULL, UNIT_NS, row->process->duration)                                 \
	COLUMN(stopped, NULL, UNIT_BOOL, row->process->stopped_for)                                \
	COLUMN(sent, "sent", UNIT_COUNT | TOTAL, TRAFFIC->transmits)                               \
	COLUMN(sent_bytes, "bytes", UNIT_BYTES | TOTAL, TRAFFIC->transmitted_bytes)                \
	COLUMN(received, "received", UNIT_COUNT | TOTAL, TRAFFIC->receives)                        \
	COLUMN(received_bytes, "bytes", UNIT_BYTES | TOTAL, TRAFFIC->received_bytes)               \
	COLUMN(eagain, "EAGAIN", UNIT_COUNT | TOTAL | DASH, TRAFFIC->eagain)                       \
	COLUMN(errors, "errors", UNIT_COUNT | TOTAL | DASH, TRAFFIC->errors)                       \
	COLUMN(completion_p50_ns, "completion p50", UNIT_NS, KNOWN_IF(TRAFFIC->p50, TRAFFIC->p50)) \
	COLUMN(completion_p99_ns, "p99", UNIT_NS, KNOWN_IF(TRAFFIC->p99, TRAFFIC->p99))            \
	COLUMN(profiled_ns, NULL, UNIT_NS | TOTAL, as_time(row, TIMES->whole))                     \
	COLUMN(communicating_ns, NULL, UNIT_NS | TOTAL, as_time(row, times_communicating(TIMES)))  \
	COLUMN(waiting_ns, NULL, UNIT_NS | TOTAL, as_time(row, times_waiting(TIMES)))              \
	COLUMN(cpu_wait_ns, NULL, UNIT_NS | TOTAL, as_time(row, TIMES->cpu_wait))                  \
	COLUMN(start_up_ns, NULL, UNIT_NS, as_time(row, PROFILE->start_up_ns))                     \
	COLUMN(shutdown_ns, NULL, UNIT_NS, as_time(row, PROFILE->shutdown_ns))                     \
	COLUMN(exit_status, NULL, UNIT_PLAIN,                                                      \
	       KNOWN_IF(row->process->exit_status >= 0, row->process->exit_status))                \
	COLUMN(signal, NULL, UNIT_PLAIN, KNOWN_IF(row->process->signal, row->process->signal))     \
	COLUMN(pending_at_exit, NULL, UNIT_COUNT,                                                  \
	       KNOWN_IF(row->process->state == PROCESS_EXITED, row->process->outstanding))         \
	COLUMN(idle, NULL, UNIT_BOOL, is_idle(row->process))                                       \
	COLUMN(in_mpi, NULL, UNIT_SHARE | EXTRA,                                                   \
	       PRESENT_IF(row->job->shares->is_exact,                                              \
			  as_share(times_communicating(TIMES), TIMES->whole)))                     \
	COLUMN(late, NULL, UNIT_SHARE | EXTRA, as_late_share(row))                                 \
	COLUMN(communicating, NULL, UNIT_SHARE | EXTRA,                                            \
	       PRESENT_IF(!row->job->shares->is_exact,                                             \
			  as_share(times_communicating(TIMES), TIMES->whole)))                     \
	COLUMN(waiting, NULL, UNIT_SHARE | EXTRA,                                                  \
	       PRESENT_IF(!row->job->shares->is_exact,                                             \
			  as_share(times_waiting(TIMES), TIMES->whole)))                           \
	COLUMN(cpu_wait, NULL, UNIT_SHARE | EXTRA, as_share(TIMES->cpu_wait, TIMES->whole))        \
	COLUMN(recently_communicating, NULL, UNIT_SHARE | OPTIONAL | EXTRA,                        \
	       as_recent_share(row, times_communicating))                                          \
	COLUMN(recently_waiting, NULL, UNIT_SHARE | OPTIONAL | EXTRA,                              \
	       as_recent_share(row, times_waiting))                                                \
	COLUMN(recently_outside, NULL, UNIT_SHARE | EXTRA, as_recent_share(row, time_outside))     \
	COLUMN(mpi_calls, NULL, UNIT_COUNT | TOTAL | EXTRA, mpi_totals_of(row->process).count)     \
	COLUMN(mpi_sent_bytes, NULL, UNIT_BYTES | TOTAL | EXTRA,                                   \
	       mpi_totals_of(row->process).sent_bytes)                                             \
	COLUMN(moved_bytes, NULL, UNIT_BYTES | TOTAL | EXTRA, bytes_moved_by(row))                 \
	COLUMN(completion_ns, NULL, UNIT_HISTOGRAM | TOTAL | EXTRA, as_latencies(TRAFFIC))         \
	COLUMN(clock_ns, NULL, UNIT_NS | CLOCK | EXTRA, clock_of(row->job, row->process))          \
	COLUMN(pending, NULL, UNIT_COUNT | EXTRA,                                                  \
	       outstanding_of(row->job, index_of(row->job, row->process), &(uint64_t){ 0 }))       \
	COLUMN(oldest_ns, NULL, UNIT_NS | DASH | EXTRA, oldest_of(row))                            \
	COLUMN(blocked, NULL, UNIT_BOOL | EXTRA, BACKLOG->blocked)                                 \
	COLUMN(since_poll_ns, NULL, UNIT_NS | DASH | EXTRA,                                        \
	       SHOWN_AS(row->process->state != PROCESS_RUNNING || BACKLOG->blocked ? "-" : NULL,   \
			KNOWN_IF(BACKLOG->has_polled, BACKLOG->since_poll)))                       \
	COLUMN(untracked, NULL, UNIT_COUNT | EXTRA, BACKLOG->untracked)                            \
	COLUMN(owed, NULL, UNIT_COUNT | EXTRA, BACKLOG->owed)                                      \
	COLUMN(refused, NULL, UNIT_TABLE | EXTRA, as_table(row), .nested = &refused_table)         \
	COLUMN(latest, NULL, UNIT_TABLE | EXTRA, as_table(row), .nested = &latest_table)
DEFINE_COLUMNS(rank_columns, struct rank_row, RANK_COLUMNS);

static void add_ranks(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t i = 0; i < job->process_count; i++)
		if (job_shows(job, &job->processes[i]))
			rows_add(rows, &(struct rank_row){ job, &job->processes[i] });
}

const struct table ranks_table = {
	.name = "ranks",
	.title = "Ranks",
	.columns = &rank_columns,
	.rows = add_ranks,
};

const struct table rank_backlogs_table = {
	.name = "ranks",
	.columns = &rank_columns,
	.rows = add_ranks,
	.pick = PICK("rank", "host", "pid", "state", "stopped", "blocked", "since_poll_ns",
		     "untracked", "owed", "refused", "latest"),
};

/* A column that is picked with no heading is there to sort by. */
#define TOP_PICK "rank", "host", "state", "moved_bytes", "recently_outside"
#define MPI_PICK "recently_communicating=in MPI", "mpi_calls=calls", "mpi_sent_bytes=sent B"
#define FABRIC_PICK                                                                          \
	"sent=tx", "sent_bytes=tx B", "completion_ns.p50=p50", "completion_ns.p99=p99",      \
		"pending=pending", "oldest_ns=oldest", "received=rx", "received_bytes=rx B", \
		"eagain", "since_poll_ns=last poll"

static const struct table top_views[] = {
	{ .columns = &rank_columns,
	  .rows = add_ranks,
	  .pick = PICK(TOP_PICK, "recently_communicating=comm", "recently_waiting=wait",
		       FABRIC_PICK) },
	{ .columns = &rank_columns,
	  .rows = add_ranks,
	  .pick = PICK(TOP_PICK, MPI_PICK, "completion_ns.p99", "oldest_ns") },
	{ .columns = &rank_columns,
	  .rows = add_ranks,
	  .pick = PICK(TOP_PICK, MPI_PICK, FABRIC_PICK) },
};

const struct table *top_ranks_table(const struct job *job)
{
	return &top_views[job->shares->is_exact ? 1 + job_has_fabric(job) : 0];
}

static int least_communicating_first(const void *left, const void *right)
{
	const struct rank_row *a = left, *b = right;
	double difference =
		communicating_share(&a->process->times) - communicating_share(&b->process->times);

	return difference < 0 ? -1 : difference > 0 ? 1 : a->process->rank - b->process->rank;
}

static void add_rank_times(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);
	struct rank_row *ranks;
	size_t count = 0;
	bool abridged;

	if (!shares_are_telling(job->shares))
		return;
	ranks = must_calloc(job->process_count, sizeof(*ranks));
	for (size_t i = 0; i < job->process_count; i++)
		if (job->processes[i].times.whole && job_shows(job, &job->processes[i]))
			ranks[count++] = (struct rank_row){ job, &job->processes[i] };
	abridged = !job->options.detail && count > 2 * RANKS_AT_EACH_END + 1;
	if (abridged) {
		qsort(ranks, count, sizeof(*ranks), least_communicating_first);
		rows_retitle(rows,
			     "Time by rank: the least, the median and the most communicating");
	}
	for (size_t i = 0; i < count; i++)
		if (!abridged || i < RANKS_AT_EACH_END || i == count / 2 ||
		    i >= count - RANKS_AT_EACH_END)
			rows_add(rows, &ranks[i]);
	note_profile_method(rows, job);
	free(ranks);
}

const struct table rank_times_table = {
	.title = "Time by rank",
	.columns = &rank_columns,
	.rows = add_rank_times,
	.pick = PICK("rank", "profiled_ns=time", "in_mpi=in MPI", "late=waiting for late ranks",
		     "communicating=communicating", "waiting=waiting", "cpu_wait=kept from a CPU"),
};

static uint64_t oldest_in_job(const struct job *job)
{
	uint64_t oldest;

	outstanding_in_job(job, &oldest);
	return oldest;
}

#define JOB_COLUMNS(COLUMN)                                                          \
	COLUMN(command, NULL, UNIT_TEXT, row->processes[0].program)                  \
	COLUMN(provider, NULL, UNIT_TEXT, row->processes[0].provider)                \
	COLUMN(start_ns, NULL, UNIT_NS, row->start)                                  \
	COLUMN(duration_ns, NULL, UNIT_NS, elapsed(row->start, row->end))            \
	COLUMN(pending, NULL, UNIT_COUNT, outstanding_in_job(row, &(uint64_t){ 0 })) \
	COLUMN(oldest_ns, NULL, UNIT_NS, oldest_in_job(row))
DEFINE_COLUMNS(job_columns, struct job, JOB_COLUMNS);

static void add_job(struct rows *rows, const void *report)
{
	rows_add(rows, job_of(report));
}

const struct table job_table = {
	.columns = &job_columns,
	.rows = add_job,
	.metrics = METRICS(
		METRIC("job_info", NULL, "The program and provider of the first rank.",
		       PICK("command", "provider")),
		METRIC("job_start_time_seconds", "start_ns", "When the first rank started."),
		METRIC("job_duration_seconds", "duration_ns",
		       "From then to the last sign of life."),
		METRIC("pending_operations", "pending", "Transfers that are outstanding."),
		METRIC("oldest_pending_seconds", "oldest_ns",
		       "Age of the oldest of them outside receive pools.")),
};

static size_t count_in_state(const struct job *job, const char *state)
{
	size_t count = 0;

	for (size_t i = 0; i < job->process_count; i++)
		count += job_shows(job, &job->processes[i]) &&
			 !strcmp(process_condition(&job->processes[i]), state);
	return count;
}

#define STATE_COLUMNS(COLUMN)                     \
	COLUMN(state, NULL, UNIT_TEXT | KEY, row) \
	COLUMN(count, NULL, UNIT_COUNT, count_in_state(job_of(source), row))
DEFINE_COLUMNS(state_columns, char, STATE_COLUMNS);

static void add_states(struct rows *rows, const void *report UNUSED)
{
	static const char *const states[] = { "running", "stopped", "exited", "killed", "unknown" };

	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		rows_add(rows, states[i]);
}

const struct table states_table = {
	.columns = &state_columns,
	.rows = add_states,
	.metrics = METRICS(METRIC("processes", "count", "Processes with a record, by state.")),
};

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/findings/rank_status.h"

#include "util/model/peers.h"
#include "util/model/resources.h"

/* Less than STUCK_NS, so that a rank in a call is never taken to be outside libfabric. */
#define STUCK_IN_CALL_NS (700 * NS_PER_MS)
/* What moves this soon after a death is put down to the death. */
#define AFTERMATH_NS (5 * NS_PER_S)
/* A loop that only waits takes less CPU time than this between two polls. */
#define WORK_BETWEEN_POLLS_NS (10 * NS_PER_US)
/* The same where the loop sleeps, or spins in an MPI whose calls are not recorded. */
#define WORK_BETWEEN_RARE_POLLS_NS (200 * NS_PER_US)

static uint64_t quiet_at(const struct liveness *liveness, const struct backlog *backlog,
			 uint64_t time)
{
	uint64_t moved = max_u64(liveness->moved, backlog->last_post);

	if (moved > time && moved - time <= AFTERMATH_NS && liveness->pause_end >= time)
		moved = liveness->pause_start;
	moved = max_u64(moved, max_u64(liveness->called_mpi, liveness->resumed));
	/* A crash writes its backtrace. */
	return elapsed(liveness->file_io < time + POLLING_NS ? max_u64(moved, liveness->file_io) :
							       moved,
		       time);
}

/* inside_ns is the part of each period that the poll itself takes. */
static bool computes_between_polls(const struct liveness *liveness, uint64_t period_ns,
				   uint64_t inside_ns, bool polls_rarely)
{
	uint64_t polls = liveness->window_ns / max_u64(period_ns, 1) + 1;
	uint64_t work = min_u64(liveness->window_cpu_ns / polls, elapsed(inside_ns, period_ns));

	return uses_cpu(liveness) && work > (polls_rarely || 2 * liveness->window_sleeps >= polls ?
						     WORK_BETWEEN_RARE_POLLS_NS :
						     WORK_BETWEEN_POLLS_NS);
}

static const struct thread_state *stuck_in_libfabric(const struct liveness *liveness, uint64_t time)
{
	for (size_t i = 0; i < liveness->thread_count; i++) {
		const struct thread_state *thread = &liveness->threads[i];

		if (thread->in_call && !(fiscope_op_traits(thread->in_call) & FISCOPE_BLOCKS) &&
		    elapsed(thread->in_call_since, time) >= STUCK_IN_CALL_NS)
			return thread;
	}
	return NULL;
}

static bool awaits_anything(const struct job *job, size_t process, int tid)
{
	EACH_OPERATION (operation, job, process)
		if (operation->waiter == tid)
			return true;
	return false;
}

/* Returns RANK_OUTSIDE if no thread is in MPI. */
static enum rank_state state_in_mpi(const struct job *job, size_t process,
				    struct rank_status *status)
{
	const struct liveness *liveness = &job->processes[process].liveness;
	enum rank_state state = RANK_OUTSIDE;

	for (size_t i = 0; i < liveness->thread_count; i++) {
		const struct thread_state *thread = &liveness->threads[i];

		if (thread->position == OUTSIDE_MPI)
			continue;
		status->thread = thread;
		if (thread->position == IN_MPI_POLLS &&
		    computes_between_polls(liveness, thread->poll_period_ns, thread->poll_ns,
					   false))
			return RANK_COMPUTING;
		if (!awaits_anything(job, process, thread->tid))
			return thread->position == IN_MPI_POLLS ? RANK_COMPUTING : RANK_IN_CALL;
		state = RANK_WAITING;
	}
	return state;
}

/* Such a thread polls whether or not the program needs anything. */
static bool only_a_progress_thread_polls(const struct job *job, size_t process, uint64_t time)
{
	const struct liveness *liveness = &job->processes[process].liveness;
	bool has_request = job->processes[process].backlog.watches_counter, any_polls = false;

	EACH_OPERATION (operation, job, process)
		has_request |= operation->transfer && !is_pool(operation->transfer) &&
			       !(liveness->has_mpi_calls && operation->transfer->mpi.known);
	if (liveness->has_mpi_calls && !has_request)
		return true;
	for (size_t i = 0; i < liveness->thread_count; i++) {
		const struct thread_state *thread = &liveness->threads[i];

		if (elapsed(thread->time, time) >= STUCK_NS)
			continue;
		if (thread->tid == job->processes[process].pid ||
		    (has_request &&
		     !(is_background(thread->stack) && !is_background(liveness->threads->stack))))
			return false;
		any_polls = true;
	}
	return any_polls;
}

/* Of the program's threads that have stopped communicating, the last to do so. */
static const struct thread_state *thread_that_left(const struct liveness *liveness,
						   const struct rank_status *status)
{
	for (size_t i = 0; i < liveness->thread_count; i++)
		if (elapsed(liveness->threads[i].time, status->time) >= POLLING_NS)
			return &liveness->threads[i];
	return status->thread;
}

static enum rank_state state_in_libfabric(const struct job *job, size_t process,
					  struct rank_status *status)
{
	const struct backlog *backlog = &job->processes[process].backlog;
	const struct liveness *liveness = &job->processes[process].liveness;

	for (size_t i = 0; i < backlog->outstanding_count; i++)
		if (backlog->outstanding[i].refused)
			return RANK_WAITING;
	if (only_a_progress_thread_polls(job, process, status->time)) {
		status->thread = thread_that_left(liveness, status);
		return RANK_OUTSIDE;
	}
	if (backlog->blocked)
		return RANK_WAITING;
	if (status->since_poll >= STUCK_NS)
		return RANK_OUTSIDE;
	if (!backlog->has_polled || status->since_poll >= POLLING_NS)
		return RANK_BUSY;
	if (liveness->window_polls &&
	    computes_between_polls(liveness, liveness->window_ns / liveness->window_polls,
				   liveness->poll_ns, job->processes[process].mpi))
		return RANK_COMPUTING;
	return RANK_WAITING;
}

static enum rank_state state_of_living(const struct job *job, size_t process,
				       struct rank_status *status)
{
	const struct liveness *liveness = &job->processes[process].liveness;
	const struct thread_state *stuck = stuck_in_libfabric(liveness, status->time);
	enum rank_state state;

	if (stuck && elapsed(liveness->resumed, status->time) >= STUCK_NS) {
		status->thread = stuck;
		return RANK_IN_CALL;
	}
	if (status->quiet < STUCK_NS)
		return RANK_BUSY;
	state = is_in_mpi_run(job, process) ? state_in_mpi(job, process, status) : RANK_OUTSIDE;
	if (state == RANK_OUTSIDE)
		return state_in_libfabric(job, process, status);
	if (state == RANK_WAITING &&
	    job->processes[process].mpi_layer_flags & LAYER_THREAD_MULTIPLE &&
	    elapsed(liveness->thread_at_work, status->time) < STUCK_NS) {
		status->thread = thread_that_left(liveness, status);
		return RANK_OUTSIDE;
	}
	status->waits_in_mpi = state == RANK_WAITING;
	return state;
}

static bool is_finalizing(const struct job *job, size_t process, uint64_t time)
{
	const struct record_layer *objects = &job->processes[process].resources.objects;
	const struct liveness *liveness = &job->processes[process].liveness;
	const struct stack *stack = first_thread(job, process)->stack;

	if (liveness->has_mpi_calls)
		return liveness->finalize_began && liveness->finalize_began <= time;
	return job->processes[process].mpi &&
	       ((stack && stack->site && stack->site->role == CALL_SHUTDOWN) ||
		(objects->opened[FISCOPE_CLASS_EP] && !still_open(objects, FISCOPE_CLASS_DOMAIN)));
}

struct rank_status rank_status_at(const struct job *job, size_t index, uint64_t moment)
{
	const struct backlog *backlog = &job->processes[index].backlog;
	const struct liveness *liveness = &job->processes[index].liveness;
	const struct process *process = &job->processes[index];
	struct rank_status status = { .time = min_u64(moment, liveness->seen),
				      .thread = first_thread(job, index) };

	status.quiet = quiet_at(liveness, backlog, status.time);
	status.since_poll = elapsed(liveness->seen - status.time, backlog->since_poll);
	if (process->stopped_for)
		status.state = RANK_STOPPED;
	else if (has_died(job, index) && ended_before(job, index, moment))
		status.state = RANK_DEAD;
	else if (process->state == PROCESS_EXITED && !has_died(job, index) &&
		 liveness->seen <= moment)
		status.state = RANK_EXITED;
	else if (is_finalizing(job, index, status.time))
		status.state = RANK_FINALIZING;
	else
		status.state = state_of_living(job, index, &status);
	return status;
}

uint64_t common_moment(const struct job *job)
{
	uint64_t moment = job->end;

	for (size_t i = 0; i < job->process_count; i++)
		moment = max_u64(moment, job->processes[i].liveness.seen);
	for (size_t i = 0; i < job->process_count; i++)
		if (job->processes[i].state == PROCESS_RUNNING && !job->processes[i].stopped_for &&
		    is_process_of_its_rank(job, i))
			moment = min_u64(moment, job->processes[i].liveness.heartbeat);
	return moment;
}

bool is_in_its_call(const struct thread_state *thread, const struct rank_status *status)
{
	uint64_t age = elapsed(thread->time, status->time);

	if (!thread->stack || thread->call)
		return thread->position != OUTSIDE_MPI;
	if (age < POLLING_NS)
		return status->state != RANK_STOPPED && status->state != RANK_DEAD;
	/* The last move is noted a scan late. */
	return status->state == RANK_WAITING && thread == status->thread &&
	       age < status->quiet + (thread->in_call == thread->stack->code ? POLLING_NS : 0);
}

bool hides_local_traffic(const struct job *job)
{
	return !job_has_mpi_layer(job) && job->size > 1 && !job->peers->totals.has_local_links &&
	       job_ranks_share_a_host(job);
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/findings/rank_status.h"

#include "util/model/peers.h"

/* This is less than STUCK_NS, so that a rank in a call is never taken to be outside libfabric. */
#define STUCK_IN_CALL_NS (700 * NS_PER_MS)
/* Activity this soon after a death is attributed to the death. */
#define AFTERMATH_NS (5 * NS_PER_S)
/* A loop that only waits takes less CPU time than this between two polls. */
#define WORK_BETWEEN_POLLS_NS (10 * NS_PER_US)
/* This limit applies instead if the loop sleeps, or spins in an MPI with unrecorded calls. */
#define WORK_BETWEEN_RARE_POLLS_NS (200 * NS_PER_US)

static bool waits_for_lock(const struct process *process)
{
	EACH_OPERATION (own, process)
		if (own->waiter && own->obstacle && own->obstacle->kind == OPERATION_LOCK)
			return true;
	return false;
}

static uint64_t last_progress(const struct process *process, uint64_t time)
{
	const struct liveness *life = &process->liveness;
	uint64_t moved = max_u64(life->moved, process->backlog.last_post);

	if (moved > time && moved - time <= AFTERMATH_NS && life->pause_end >= time)
		moved = life->pause_start;
	moved = max_u64(moved, max_u64(life->called_mpi, life->resumed));
	/* MPI may keep asking for a lock over a socket, which the kernel counts as I/O. */
	if (waits_for_lock(process))
		return moved;
	/* Later I/O may be that of a crash, which writes its backtrace. */
	return life->file_io < time + POLLING_NS ? max_u64(moved, life->file_io) : moved;
}

/* The poll itself takes inside_ns of each period. */
static bool computes_between_polls(const struct liveness *life, uint64_t period_ns,
				   uint64_t inside_ns, bool polls_rarely)
{
	uint64_t polls = life->window_ns / max_u64(period_ns, 1) + 1;
	uint64_t work = min_u64(life->window_cpu_ns / polls, elapsed(inside_ns, period_ns));

	polls_rarely |= 2 * life->window_sleeps >= polls;
	return uses_cpu(life) &&
	       work > (polls_rarely ? WORK_BETWEEN_RARE_POLLS_NS : WORK_BETWEEN_POLLS_NS);
}

/* Returns RANK_OUTSIDE if no thread is in MPI. */
static enum rank_state state_in_mpi(const struct process *process, struct rank_status *status)
{
	enum rank_state state = RANK_OUTSIDE;

	EACH_THREAD_OF (thread, process) {
		bool polls = thread->position == IN_MPI_POLLS, awaits_anything = false;

		if (thread->position == OUTSIDE_MPI)
			continue;
		status->thread = thread;
		EACH_OPERATION (operation, process)
			awaits_anything |= operation->waiter == thread->tid;
		if (!awaits_anything)
			return polls ? RANK_COMPUTING : RANK_IN_CALL;
		if (polls && computes_between_polls(&process->liveness, thread->poll_period_ns,
						    thread->poll_ns, false))
			return RANK_COMPUTING;
		state = RANK_WAITING;
	}
	return state;
}

/* A progress thread polls whether or not the program needs anything. */
static bool only_a_progress_thread_polls(const struct process *process, uint64_t time)
{
	bool has_mpi_calls = process->liveness.has_mpi_calls, any_polls = false;
	bool has_request = process->backlog.watches_counter;

	EACH_OPERATION (operation, process)
		has_request |= operation->transfer && !is_pool(operation->transfer) &&
			       !(has_mpi_calls && operation->transfer->mpi.known);
	if (has_mpi_calls && !has_request)
		return true;
	EACH_THREAD_OF (thread, process) {
		bool is_users = !is_background(thread->stack) ||
				is_background(first_thread(process)->stack);

		if (elapsed(thread->time, time) >= STUCK_NS)
			continue;
		if (thread->tid == process->pid || (has_request && is_users))
			return false;
		any_polls = true;
	}
	return any_polls;
}

/* Returns RANK_OUTSIDE, and points the status at the last thread to stop communicating. */
static enum rank_state outside(struct rank_status *status)
{
	EACH_THREAD_OF (thread, status->process) {
		if (elapsed(thread->time, status->time) >= POLLING_NS) {
			status->thread = thread;
			break;
		}
	}
	return RANK_OUTSIDE;
}

static enum rank_state state_in_libfabric(const struct process *process, struct rank_status *status)
{
	const struct backlog *backlog = &process->backlog;
	const struct liveness *life = &process->liveness;

	for (size_t i = 0; i < backlog->outstanding_count; i++)
		if (backlog->outstanding[i].refused)
			return RANK_WAITING;
	if (only_a_progress_thread_polls(process, status->time))
		return outside(status);
	if (backlog->blocked)
		return RANK_WAITING;
	if (status->since_poll >= STUCK_NS)
		return RANK_OUTSIDE;
	if (!backlog->has_polled || status->since_poll >= POLLING_NS)
		return RANK_BUSY;
	if (life->window_polls && computes_between_polls(life, life->window_ns / life->window_polls,
							 life->poll_ns, process->mpi))
		return RANK_COMPUTING;
	return RANK_WAITING;
}

static enum rank_state state_of_living(const struct process *process, struct rank_status *status)
{
	enum rank_state state;

	EACH_THREAD_OF (thread, process) {
		if (thread->in_call && !(fiscope_op_traits(thread->in_call) & FISCOPE_BLOCKS) &&
		    elapsed(thread->in_call_since, status->time) >= STUCK_IN_CALL_NS &&
		    elapsed(process->liveness.resumed, status->time) >= STUCK_NS) {
			status->thread = thread;
			return RANK_IN_CALL;
		}
	}
	if (status->quiet < STUCK_NS)
		return RANK_BUSY;
	state = process->is_in_mpi_run ? state_in_mpi(process, status) : RANK_OUTSIDE;
	if (state == RANK_OUTSIDE)
		return state_in_libfabric(process, status);
	if (state == RANK_WAITING && process->mpi_layer_flags & LAYER_THREAD_MULTIPLE &&
	    elapsed(process->liveness.thread_at_work, status->time) < STUCK_NS)
		return outside(status);
	status->waits_in_mpi = state == RANK_WAITING;
	return state;
}

static bool is_finalizing(const struct process *process, uint64_t time)
{
	const struct record_layer *objects = &process->resources.objects;
	const struct stack *stack = first_thread(process)->stack;

	if (process->liveness.has_mpi_calls)
		return process->liveness.finalize_began && process->liveness.finalize_began <= time;
	return process->mpi &&
	       ((stack && stack->site && stack->site->role == CALL_SHUTDOWN) ||
		(objects->opened[FISCOPE_CLASS_EP] && !still_open(objects, FISCOPE_CLASS_DOMAIN)));
}

struct rank_status rank_status_at(const struct process *process, uint64_t moment)
{
	uint64_t seen = process->liveness.seen;
	struct rank_status status = { process, first_thread(process),
				      .time = min_u64(moment, seen) };

	status.quiet = elapsed(last_progress(process, status.time), status.time);
	status.since_poll = elapsed(seen - status.time, process->backlog.since_poll);
	if (process->stopped_for)
		status.state = RANK_STOPPED;
	else if (has_died(process) && ended_before(process, moment))
		status.state = RANK_DEAD;
	else if (process->state == PROCESS_EXITED && !has_died(process) && seen <= moment)
		status.state = RANK_EXITED;
	else if (is_finalizing(process, status.time))
		status.state = RANK_FINALIZING;
	else
		status.state = state_of_living(process, &status);
	return status;
}

uint64_t common_moment(const struct job *job)
{
	uint64_t latest = job->end, covered = UINT64_MAX;

	EACH_PROCESS (process, job) {
		latest = max_u64(latest, process->liveness.seen);
		if (process->state == PROCESS_RUNNING && !process->stopped_for &&
		    job_latest_process_of(job, process->rank) == process)
			covered = min_u64(covered, process->liveness.heartbeat);
	}
	return min_u64(latest, covered);
}

bool is_in_its_call(const struct thread_state *thread, const struct rank_status *status)
{
	uint64_t age = elapsed(thread->time, status->time);

	if (!thread->stack || thread->call)
		return thread->position != OUTSIDE_MPI;
	if (age < POLLING_NS)
		return status->state != RANK_STOPPED && status->state != RANK_DEAD;
	/* The thread that periodically updates the record notes progress one update late. */
	return status->state == RANK_WAITING && thread == status->thread &&
	       age < status->quiet + (thread->in_call == thread->stack->code ? POLLING_NS : 0);
}

bool hides_local_traffic(const struct job *job)
{
	return !job_has_mpi_layer(job) && job->size > 1 && !job->peers->totals.has_local_links &&
	       job_ranks_share_a_host(job);
}

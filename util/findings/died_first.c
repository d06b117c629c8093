/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The rank that went first in a crash, where nobody had time to wait a second for it. */

#include <signal.h>

#include "util/findings/cause.h"

/* MPI ends the job from within a receive that is too short. */
static const struct operation *find_truncated(const struct job *job)
{
	for (size_t i = 0; i < job->failures->count; i++)
		if (job->failures->list[i]->error == FI_ETRUNC)
			return NULL;
	for (size_t i = 0; i < job->process_count; i++)
		EACH_OPERATION (receive, job, i)
			if (has_died(job, i) && receive->waiter && receive->message &&
			    receive->kind == OPERATION_RECEIVE && receive->message->count == 1 &&
			    receive->message->bytes != SIZE_UNKNOWN &&
			    receive->message->bytes > receive->bytes)
				return receive;
	return NULL;
}

/* Of the ranks that ended by their own doing, the earliest. The launcher killed the rest. */
static const struct process *first_to_end_itself(const struct job *job, const struct deaths *deaths)
{
	const struct process *processes = job->processes;
	size_t found = SIZE_MAX, count = 0;

	for (size_t i = 0; i < job->process_count; i++) {
		bool crashed = is_crash(job->processes[i].signal) ||
			       first_thread(job, i)->call == CALL_Abort;

		if (!has_died(job, i) || (!crashed && job->processes[i].state != PROCESS_EXITED) ||
		    ended_before(job, index_of(job, deaths->first), processes[i].liveness.seen))
			continue;
		/* Ranks that only exit may do so because of another. */
		count += !crashed;
		if (!crashed && (job->processes[i].backlog.has_failures || job->size < 2))
			continue;
		if (found == SIZE_MAX ||
		    processes[i].liveness.seen < processes[found].liveness.seen)
			found = i;
	}
	return found == SIZE_MAX || (count > 1 && !processes[found].liveness.has_mpi_calls) ?
		       NULL :
		       &job->processes[found];
}

/* The killed rank with which another's transfers were the first to fail. */
static const struct process *first_to_be_missed(const struct job *job, const struct deaths *deaths)
{
	for (size_t i = 0; i < job->failures->count; i++) {
		const struct failure *failure = job->failures->list[i];
		const struct process *peer = job_process_of(job, failure->peer.rank);

		if (failure->details && failure->first >= deaths->time && peer &&
		    failure->error != FI_ETRUNC)
			return has_died(job, index_of(job, peer)) &&
					       peer->liveness.seen <= failure->first ?
				       peer :
				       NULL;
	}
	return NULL;
}

/* A killed rank with which a transfer of this one's had failed, or else this one. */
static const struct process *killed_peer_or_itself(const struct job *job,
						   const struct process *process)
{
	for (size_t i = 0; i < process->failure_count; i++) {
		const struct failure *error = &process->failures[i];
		const struct process *peer = job_process_of(job, error->peer.rank);

		if (is_failed_transfer(error) && peer && peer->state == PROCESS_KILLED &&
		    peer->liveness.seen <= error->last)
			return peer;
	}
	return process;
}

/* The operation in which the process waited for others when it died, or NULL. */
static const struct operation *last_wait_of(const struct job *job, size_t process)
{
	EACH_OPERATION (operation, job, process)
		if (is_in_mpi_run(job, process) ?
			    operation->waiter && operation->kind != OPERATION_UNKNOWN :
			    operation->transfer && !is_pool(operation->transfer))
			return operation;
	return NULL;
}

/* Its call does not wait for others, or has an argument that MPI cannot have accepted. */
static bool is_in_short_call(const struct thread_state *thread, const struct operation *wait)
{
	enum mpi_kind kind = mpi_calls[thread->call].kind;

	return thread->position == IN_MPI_CALL && kind != MPI_KIND_INIT &&
	       (!wait || mpi_calls[thread->call].traits & (CALL_NONBLOCKING | CALL_PERSISTENT));
}

/*
 * Some launchers kill the rest within a tick, which leaves them just time to wait for the first.
 * A job that is killed from outside may look the same, but there the late rank as a rule lives as
 * long as the others. A status that is no signal's comes as a rule from within an MPI call.
 */
static bool find_only_absent(const struct job *job, struct cause *cause)
{
	const struct process *processes = job->processes;
	int status = job->launcher_status;
	bool may_be_a_kill = !status || status == UINT8_MAX || status % 128 == SIGKILL ||
			     status == 128 + SIGTERM;
	bool may_be_outside = may_be_a_kill || is_crash(status);
	uint64_t waits_began = 0, outlived = UINT64_MAX;
	size_t absent = 0;

	for (size_t i = 0; i < job->process_count; i++) {
		const struct thread_state *thread = first_thread(job, i);
		const struct operation *wait = last_wait_of(job, i);

		if (processes[i].liveness.finalize_began || !is_process_of_its_rank(job, i))
			continue;
		if (is_in_short_call(thread, wait) ||
		    (!wait && !thread->position && may_be_outside)) {
			cause->process = i;
			absent++;
		} else if (wait) {
			cause->operation = wait;
			waits_began = max_u64(waits_began, processes[i].liveness.called_mpi);
			outlived = min_u64(outlived, processes[i].liveness.seen);
		}
	}
	cause->kind = CAUSE_DIED_OR_LATE;
	cause->is_ordered = !may_be_a_kill;
	if (absent != 1 || !has_died(job, cause->process) || status == LAUNCHER_INTERRUPTED)
		return false;
	return status || (cause->operation &&
			  (processes[cause->process].liveness.seen <= waits_began ||
			   processes[cause->process].liveness.seen + FISCOPE_TICK_NS <= outlived));
}

static bool was_outlived(const struct job *job, size_t first)
{
	for (size_t i = 0; i < job->process_count; i++)
		if ((has_died(job, i) || job->processes[i].state == PROCESS_RUNNING) &&
		    ended_before(job, first, job->processes[i].liveness.seen))
			return true;
	return false;
}

/* A host that is lost takes all its ranks at once. */
static bool find_by_time(const struct job *job, const struct deaths *deaths, struct cause *cause)
{
	if (job->size < 2 || 2 * deaths->first_count > job->process_count ||
	    !was_outlived(job, cause->process))
		return false;
	cause->count = deaths->next_time - deaths->time;
	cause_add_rank(cause, deaths->first->rank);
	for (size_t place = 0; place < job->process_count; place++)
		if (has_died(job, place) && job->processes[place].liveness.seen < deaths->next_time)
			cause_add_rank(cause, job->processes[place].rank);
	return true;
}

static bool find_by_manner(const struct job *job, const struct deaths *deaths, struct cause *cause)
{
	const struct process *first = first_to_end_itself(job, deaths);

	if (first && first->state == PROCESS_EXITED)
		first = killed_peer_or_itself(job, first);
	if (!first && deaths->first_count > 1)
		first = first_to_be_missed(job, deaths);
	if (first)
		cause->process = index_of(job, first);
	else if (job->size < 2 || !find_only_absent(job, cause))
		return false;
	cause_add_rank(cause, job->processes[cause->process].rank);
	return true;
}

void find_first_death(const struct job *job, struct findings *findings)
{
	struct deaths deaths = deaths_of(job);
	struct cause cause = { .kind = CAUSE_DIED };

	if (!deaths.first || deaths.first->state == PROCESS_UNKNOWN || verdicts_alarm(findings))
		return;
	cause.process = index_of(job, deaths.first);
	cause.operation = find_truncated(job);
	if (cause.operation) {
		cause.kind = CAUSE_TRUNCATED;
		cause_add_rank(&cause, cause.operation->envelope.to);
		cause_add_rank(&cause, cause.operation->message->envelope.from);
	} else if (!find_by_time(job, &deaths, &cause) && !find_by_manner(job, &deaths, &cause)) {
		if (job->launcher_status <= 0 || job->size < 2)
			return;
		cause.kind = CAUSE_DIED_UNSEEN;
	}
	cause_report(job, findings, &cause);
}

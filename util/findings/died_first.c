/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This finds the rank that died first in a crash, when the job ended too soon for hangs.c to see
 * others wait for that rank. A live process updates its record every FISCOPE_TICK_NS, which is
 * called a tick, so its last tick gives the time of its death.
 */

#include <signal.h>

#include "util/findings/cause.h"

/* Ticks are at most two periods apart, so a process that is silent for longer has missed one. */
#define MISSED_TICK_NS (3ULL * FISCOPE_TICK_NS)

static bool blame_process(struct cause *cause, enum cause_kind kind, const struct process *process)
{
	cause->process = process;
	return process && blame(cause, kind, process->rank, NO_RANK);
}

/* MPI ends the job from within a receive that is too short. libfabric's error has its own finding. */
static bool find_truncated(const struct job *job, struct cause *cause)
{
	for (size_t i = 0; i < job->failures->count; i++)
		if (job->failures->list[i]->error == FI_ETRUNC)
			return false;
	EACH_PROCESS (process, job) {
		EACH_OPERATION (receive, process) {
			const struct message *sent = receive->message;

			if (!has_died(process) || receive->kind != OPERATION_RECEIVE ||
			    !receive->waiter || !sent || sent->count > 1 ||
			    sent->bytes == SIZE_UNKNOWN || sent->bytes <= receive->bytes)
				continue;
			cause->operation = receive;
			cause->message = sent;
			return blame(cause, CAUSE_TRUNCATED, process->rank, sent->envelope.from);
		}
	}
	return false;
}

/* Launchers give these statuses for a job that was killed from outside, but for some crashes too. */
static bool may_be_a_kill(int status)
{
	return !status || status == UINT8_MAX || status % 128 == SIGKILL || status == 128 + SIGTERM;
}

/* MPI also ends the job from within a collective whose counts disagree. first may be NULL. */
static bool find_wrong_counts(const struct job *job, const struct process *first,
			      struct cause *cause)
{
	if (may_be_a_kill(job->launcher_status) || is_crash(job->launcher_status))
		return false;
	EACH_PROCESS (process, job) {
		EACH_OPERATION (call, process) {
			if ((first && process != first) || !call->waiter || !has_wrong_counts(call))
				continue;
			cause->operation = call;
			return blame(cause, CAUSE_COUNTS, NO_RANK, NO_RANK);
		}
	}
	return false;
}

/* Several ranks may be first, since a host that is lost takes all its ranks at once. */
static bool find_by_time(const struct job *job, const struct deaths *deaths, struct cause *cause)
{
	bool was_outlived = false;

	EACH_PROCESS (other, job)
		was_outlived |= (has_died(other) || other->state == PROCESS_RUNNING) &&
				ended_before(deaths->first, other->liveness.seen);
	if (job->size < 2 || 2 * deaths->first_count > job->process_count || !was_outlived)
		return false;
	cause->count = deaths->next_time - deaths->time;
	blame_process(cause, CAUSE_DIED, deaths->first);
	EACH_PROCESS (other, job)
		if (has_died(other) && time_of_death(job, other) < deaths->next_time)
			blame(cause, CAUSE_DIED, other->rank, NO_RANK);
	return true;
}

/*
 * Returns the peer of the earliest failed transfer from "since" on, if that peer was dead by then,
 * or else NULL. Only the transfers of the process "by" count, unless that is NULL.
 */
static const struct process *first_to_be_missed(const struct job *job, const struct process *by,
						uint64_t since)
{
	for (size_t i = 0; i < job->failures->count; i++) {
		const struct failure *failure = job->failures->list[i];
		const struct process *peer = job_process_of(job, failure->peer.rank);

		if (peer && (failure->details || is_failed_transfer(failure)) &&
		    failure->error != FI_ETRUNC && failure->first >= since &&
		    (!by || by == &job->processes[failure->process]))
			return has_died(peer) && peer->liveness.seen <= failure->first ? peer :
											 NULL;
	}
	return NULL;
}

/* Returns the operation in which the process waited for others when it died, or NULL. */
static const struct operation *last_wait_of(const struct process *process)
{
	if (mpi_calls[first_thread(process)->call].traits & (CALL_NONBLOCKING | CALL_PERSISTENT))
		return NULL;
	EACH_OPERATION (own, process)
		if (process->is_in_mpi_run ? own->waiter && own->kind != OPERATION_UNKNOWN :
					     own->transfer && !is_pool(own->transfer))
			return own;
	return NULL;
}

/*
 * MPI over TCP ends a rank inside its call once the peer has died. Returns whether the process ended
 * in that way after first, which was not waiting. A launcher kills a host's ranks together, so it
 * did not kill first if a rank on that host lived on.
 */
static bool lost_its_peer(const struct job *job, const struct process *process,
			  const struct process *first)
{
	if (!process->is_in_mpi_run || !last_wait_of(process) || first->state != PROCESS_KILLED ||
	    last_wait_of(first))
		return false;
	EACH_PROCESS (other, job)
		if (other->is_in_mpi_run && !strcmp(other->host, first->host) &&
		    elapsed(process->liveness.seen, other->liveness.seen) >= MISSED_TICK_NS)
			return true;
	return false;
}

/* Returns the earliest rank that ended by its own doing. The launcher killed the rest. */
static const struct process *first_to_end_itself(const struct job *job, const struct deaths *deaths)
{
	const struct process *found = NULL, *missed;
	size_t exits = 0;

	EACH_PROCESS (own, job) {
		bool crashed = is_crash(own->signal) || first_thread(own)->call == CALL_Abort;

		if (!has_died(own) || (!crashed && own->state != PROCESS_EXITED) ||
		    ended_before(deaths->first, own->liveness.seen))
			continue;
		/* A rank that exits without crashing may be reacting to another rank's death. */
		exits += !crashed;
		if ((crashed || (!own->backlog.has_failures && job->size > 1)) &&
		    (!found || own->liveness.seen < found->liveness.seen))
			found = own;
	}
	if (!found || (exits > 1 && !found->liveness.has_mpi_calls))
		return NULL;
	if (found->state != PROCESS_EXITED)
		return found;
	missed = first_to_be_missed(job, found, deaths->time);
	if (missed)
		return missed;
	return lost_its_peer(job, found, deaths->first) ? deaths->first : found;
}

/*
 * A process may have died first only if it was not waiting for others. One that was outside MPI
 * also needs a launcher's status that suggests a signal, since other statuses come from MPI calls.
 */
static bool is_suspect(const struct job *job, const struct process *process)
{
	const struct thread_state *thread = first_thread(process);

	if (process->liveness.finalize_began || last_wait_of(process) ||
	    job_latest_process_of(job, process->rank) != process)
		return false;
	if (thread->position == IN_MPI_CALL)
		return mpi_calls[thread->call].kind != MPI_KIND_INIT;
	return !thread->position &&
	       (may_be_a_kill(job->launcher_status) || is_crash(job->launcher_status));
}

/*
 * Some launchers kill the other ranks within a tick, so times of death do not order them, but by
 * then they wait for the dead rank. This blames the only process that passes is_suspect(), or after
 * a crash the one that all other such processes outlived. A job that is killed from outside may
 * look the same, but there the rank that is waited for lives as long as the rest.
 */
static bool find_by_absence(const struct job *job, struct cause *cause)
{
	int status = job->launcher_status;
	const struct process *first = NULL;
	uint64_t waits_began = 0, lead = UINT64_MAX;

	EACH_PROCESS (own, job)
		if (is_suspect(job, own) && (!first || own->liveness.seen < first->liveness.seen))
			first = own;
	if (!first || !has_died(first) || status == LAUNCHER_INTERRUPTED)
		return false;
	EACH_PROCESS (own, job) {
		uint64_t outlived_by = elapsed(first->liveness.seen, own->liveness.seen);

		if (own != first && is_suspect(job, own)) {
			if (!is_crash(status) || outlived_by < MISSED_TICK_NS)
				return false;
			cause->count++;
		} else if (last_wait_of(own)) {
			cause->operation = last_wait_of(own);
			waits_began = max_u64(waits_began, own->liveness.called_mpi);
			lead = min_u64(lead, outlived_by);
		}
	}
	cause->is_ordered =
		!may_be_a_kill(status) || (status && cause->operation && lead >= MISSED_TICK_NS);
	if (!status &&
	    !(cause->operation && (lead >= FISCOPE_TICK_NS || first->liveness.seen <= waits_began)))
		return false;
	return blame_process(cause, CAUSE_DIED_OR_LATE, first);
}

/* The surest evidence comes first. */
static bool find_death(const struct job *job, const struct deaths *deaths, struct cause *cause)
{
	const struct process *first = first_to_end_itself(job, deaths);

	if (!first && deaths->first_count > 1)
		first = first_to_be_missed(job, NULL, deaths->time);
	if (find_truncated(job, cause) || find_wrong_counts(job, first, cause) ||
	    find_by_time(job, deaths, cause) || blame_process(cause, CAUSE_DIED, first))
		return true;
	/*
	 * A signal is recorded only if the command that "fiscope run" started was itself a rank.
	 * Its status then says nothing of the other ranks.
	 */
	EACH_PROCESS (own, job)
		if (own->signal && job->launcher_status > 0)
			return false;
	cause->kind = CAUSE_DIED_UNSEEN;
	return job->size > 1 && (find_by_absence(job, cause) || job->launcher_status > 0);
}

void find_first_death(const struct job *job, struct findings *findings)
{
	struct deaths deaths = deaths_of(job);
	struct cause cause = { .job = job };

	if (!deaths.first || deaths.first->state == PROCESS_UNKNOWN || verdicts_alarm(findings))
		return;
	cause_report(findings, &cause, find_death(job, &deaths, &cause));
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/findings/deaths.h"

#include <signal.h>

#include "util/analysis/communicators.h"

/*
 * A time of death is a process's last periodic update of its record. Those updates come late on a
 * crowded host, and the clocks of hosts differ, so only a larger difference orders two deaths.
 */
#define DEATH_MARGIN_NS (300 * NS_PER_MS)

bool is_crash(int signal)
{
	signal %= 128;
	return signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGFPE ||
	       signal == SIGILL;
}

bool exited_with_error(const struct process *process)
{
	return process->state == PROCESS_EXITED && process->exit_status > 0;
}

bool has_died(const struct process *process)
{
	if (!exited_with_error(process))
		return process->state == PROCESS_KILLED || process->state == PROCESS_UNKNOWN;
	if (process->liveness.has_mpi_calls)
		return !process->liveness.finalize_began;
	return still_open(&process->resources.objects, FISCOPE_CLASS_EP);
}

/* A process stops updating its record once MPI_Finalize has returned, and may live on for long. */
static bool died_at_unknown_time(const struct process *process)
{
	return process->state == PROCESS_KILLED && !process->signal &&
	       process->liveness.finalize_began && process->flags & RECORD_IDLE;
}

uint64_t time_of_death(const struct job *job, const struct process *process)
{
	return died_at_unknown_time(process) ? job->end : process->liveness.seen;
}

bool ended_before(const struct process *process, uint64_t moment)
{
	return process->state != PROCESS_RUNNING && !died_at_unknown_time(process) &&
	       elapsed(process->liveness.seen, moment) >
		       DEATH_MARGIN_NS + process->liveness.staleness;
}

/* Only the end of a rank's own process counts, and not that of a helper that it started. */
static bool is_dead_rank(const struct job *job, const struct process *process)
{
	return has_died(process) && job_latest_process_of(job, process->rank) == process &&
	       !(process->rank_assigned && job->size > 0);
}

struct deaths deaths_of(const struct job *job)
{
	struct deaths deaths = { .time = job->end, .next_time = job->end };

	EACH_PROCESS (process, job) {
		if (is_dead_rank(job, process) &&
		    (!deaths.first || time_of_death(job, process) < deaths.time)) {
			deaths.first = process;
			deaths.time = time_of_death(job, process);
		}
	}
	EACH_PROCESS (process, job) {
		if (!deaths.first || !is_dead_rank(job, process))
			continue;
		if (ended_before(deaths.first, time_of_death(job, process)))
			deaths.next_time = min_u64(deaths.next_time, time_of_death(job, process));
		else
			deaths.first_count++;
	}
	return deaths;
}

struct phrase phrase_process(const struct process *process)
{
	return phrase_of("%d (pid %d on %s)", process->rank, process->pid, process->host);
}

struct phrase phrase_death(const struct job *job, const struct process *process)
{
	if (process->signal && sigabbrev_np(process->signal))
		return phrase_of("died of SIG%s", sigabbrev_np(process->signal));
	if (first_thread(process)->call == CALL_Abort)
		return phrase_of("called MPI_Abort");
	if (process->state == PROCESS_EXITED)
		return phrase_of("exited with status %d", process->exit_status);
	if (process->state == PROCESS_UNKNOWN)
		return phrase_of("fell silent with its node");
	return phrase_of(is_crash(job->launcher_status) || job_is_running(job) ?
				 "died" :
				 "died or was stopped");
}

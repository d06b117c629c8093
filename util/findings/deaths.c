/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/findings/deaths.h"

#include <signal.h>
#include <string.h>

#include "util/analysis/communicators.h"
#include "util/model/resources.h"

/* Ticks come late on a crowded host, and the clocks of hosts differ. */
#define DEATH_MARGIN_NS (300 * NS_PER_MS)

bool is_crash(int signal)
{
	signal %= 128;
	return signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGFPE ||
	       signal == SIGILL;
}

bool exited_with_error(const struct job *job, size_t process)
{
	return job->processes[process].state == PROCESS_EXITED &&
	       job->processes[process].exit_status > 0;
}

bool has_died(const struct job *job, size_t process)
{
	const struct liveness *liveness = &job->processes[process].liveness;

	return job->processes[process].state == PROCESS_KILLED ||
	       job->processes[process].state == PROCESS_UNKNOWN ||
	       (exited_with_error(job, process) &&
		(liveness->has_mpi_calls ?
			 !liveness->finalize_began :
			 still_open(&job->processes[process].resources.objects, FISCOPE_CLASS_EP)));
}

bool ended_before(const struct job *job, size_t process, uint64_t moment)
{
	const struct liveness *liveness = &job->processes[process].liveness;

	return job->processes[process].state != PROCESS_RUNNING &&
	       elapsed(liveness->seen, moment) > DEATH_MARGIN_NS + liveness->staleness;
}

/* A rank's helper processes may end as they like. */
static bool is_dead_rank(const struct job *job, size_t index)
{
	const struct process *process = &job->processes[index];

	return has_died(job, index) && is_process_of_its_rank(job, index) &&
	       !(process->rank_assigned && job->size > 0);
}

struct deaths deaths_of(const struct job *job)
{
	struct deaths deaths = { .time = job->end, .next_time = job->end };

	for (size_t i = 0; i < job->process_count; i++) {
		if (is_dead_rank(job, i) &&
		    (!deaths.first || job->processes[i].liveness.seen < deaths.time)) {
			deaths.first = &job->processes[i];
			deaths.time = job->processes[i].liveness.seen;
		}
	}
	for (size_t i = 0; deaths.first && i < job->process_count; i++) {
		uint64_t seen = job->processes[i].liveness.seen;

		if (!is_dead_rank(job, i))
			continue;
		if (ended_before(job, index_of(job, deaths.first), seen))
			deaths.next_time = min_u64(deaths.next_time, seen);
		else
			deaths.first_count++;
	}
	return deaths;
}

struct phrase phrase_process(const struct process *process)
{
	struct phrase phrase = { "" };

	phrase_append(&phrase, "%d (pid %d on %s)", process->rank, process->pid, process->host);
	return phrase;
}

struct phrase phrase_death(const struct job *job, size_t process)
{
	const char *signal = job->processes[process].signal ?
				     sigabbrev_np(job->processes[process].signal) :
				     NULL;
	struct phrase phrase = { "" };

	if (signal)
		phrase_append(&phrase, "died of SIG%s", signal);
	else if (first_thread(job, process)->call == CALL_Abort)
		phrase_append(&phrase, "called MPI_Abort");
	else if (job->processes[process].state == PROCESS_EXITED)
		phrase_append(&phrase, "exited with status %d",
			      job->processes[process].exit_status);
	else if (job->processes[process].state == PROCESS_UNKNOWN)
		phrase_append(&phrase, "fell silent with its node");
	else
		phrase_append(&phrase, job_is_running(job) || is_crash(job->launcher_status) ?
					       "died" :
					       "died or was stopped");
	return phrase;
}

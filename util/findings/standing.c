/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/findings/standing.h"

#include <string.h>

#include "util/model/resources.h"

#define POLLING_NS (500 * NS_PER_MS)
/* Less than STUCK_NS, so that a rank in a call is never taken to be outside libfabric. */
#define STUCK_IN_CALL_NS (700 * NS_PER_MS)
/* Ticks come late on a crowded host, and the clocks of hosts differ. */
#define DEATH_MARGIN_NS (300 * NS_PER_MS)
/* What moves this soon after a death is put down to the death. */
#define AFTERMATH_NS (5 * NS_PER_S)
/* No poll takes this much CPU time, so the rest went on computing. */
#define COMPUTING_PER_POLL_NS (200 * NS_PER_US)
#define COMPUTING_SHARE 50

bool exited_with_error(const struct job *job, size_t process)
{
	return job->processes[process].state == PROCESS_EXITED &&
	       job->processes[process].exit_status > 0;
}

bool has_died(const struct job *job, size_t process)
{
	return job->processes[process].state == PROCESS_KILLED ||
	       job->processes[process].state == PROCESS_UNKNOWN ||
	       (exited_with_error(job, process) &&
		still_open(&job->resources->usages[process].objects, FISCOPE_CLASS_EP));
}

bool ended_before(const struct job *job, size_t process, uint64_t moment)
{
	const struct vital_signs *signs = &job->vitals->signs[process];

	return job->processes[process].state != PROCESS_RUNNING &&
	       elapsed(signs->seen, moment) > DEATH_MARGIN_NS + signs->staleness;
}

/* A helper that a rank forks may well end by _exit(), which looks like a kill. */
static bool is_dead_rank(const struct job *job, size_t index)
{
	const struct process *process = &job->processes[index];

	return has_died(job, index) && job_process_of(job, process->rank) == process &&
	       !(process->rank_assigned && job->size > 0);
}

struct deaths deaths_of(const struct job *job)
{
	struct deaths deaths = { .time = job->end, .next_time = job->end };

	for (size_t i = 0; i < job->process_count; i++) {
		if (is_dead_rank(job, i) &&
		    (!deaths.first || job->vitals->signs[i].seen < deaths.time)) {
			deaths.first = &job->processes[i];
			deaths.time = job->vitals->signs[i].seen;
		}
	}
	for (size_t i = 0; deaths.first && i < job->process_count; i++) {
		uint64_t seen = job->vitals->signs[i].seen;

		if (!is_dead_rank(job, i))
			continue;
		if (ended_before(job, index_of(job, deaths.first), seen))
			deaths.next_time = min_u64(deaths.next_time, seen);
		else
			deaths.first_count++;
	}
	return deaths;
}

static uint64_t quiet_at(const struct vital_signs *signs, const struct backlog *backlog,
			 uint64_t time)
{
	uint64_t moved = max_u64(signs->moved, backlog->last_post);

	if (moved <= time)
		return time - moved;
	if (moved - time > AFTERMATH_NS || signs->lull_end < time)
		return 0;
	return elapsed(signs->lull_start, time);
}

static bool is_refused(const struct backlog *backlog)
{
	for (size_t i = 0; i < backlog->outstanding_count; i++)
		if (backlog->outstanding[i].refused)
			return true;
	return false;
}

static const struct sighting *stuck_thread(const struct vital_signs *signs, uint64_t time)
{
	for (size_t i = 0; i < signs->thread_count; i++) {
		const struct sighting *thread = &signs->threads[i];

		if (thread->in_call && !(fiscope_op_traits(thread->in_call) & FISCOPE_BLOCKS) &&
		    elapsed(thread->in_call_since, time) >= STUCK_IN_CALL_NS)
			return thread;
	}
	return NULL;
}

static bool polls_in_background_alone(const struct vital_signs *signs, uint64_t time)
{
	if (!signs->thread_count || is_background(signs->threads->stack) ||
	    elapsed(signs->threads->time, time) < STUCK_NS)
		return false;
	for (size_t i = 1; i < signs->thread_count; i++)
		if (is_background(signs->threads[i].stack) &&
		    elapsed(signs->threads[i].time, time) < STUCK_NS)
			return true;
	return false;
}

static bool computes_between_polls(const struct vital_signs *signs)
{
	return signs->window_polls && signs->window_cpu_ns > signs->window_ns / COMPUTING_SHARE &&
	       signs->window_cpu_ns / signs->window_polls > COMPUTING_PER_POLL_NS;
}

static enum stance stance_of_living(const struct vital_signs *signs, const struct backlog *backlog,
				    const struct standing *standing)
{
	if (standing->in_call)
		return STANCE_IN_CALL;
	if (standing->quiet < STUCK_NS)
		return STANCE_BUSY;
	if (is_refused(backlog) || standing->is_finalizing)
		return STANCE_WAITING;
	if (polls_in_background_alone(signs, standing->time))
		return STANCE_OUTSIDE;
	if (backlog->blocked)
		return STANCE_WAITING;
	if (standing->since_poll >= STUCK_NS)
		return STANCE_OUTSIDE;
	if (!backlog->has_polled || standing->since_poll >= POLLING_NS)
		return STANCE_BUSY;
	return computes_between_polls(signs) ? STANCE_COMPUTING : STANCE_WAITING;
}

const struct site *site_of(const struct job *job, size_t process)
{
	const struct stack *stack = sighting_of(job, process)->stack;

	return stack ? stack->site : NULL;
}

bool is_where_sampled(const struct job *job, size_t process, const struct standing *standing)
{
	uint64_t age = elapsed(sighting_of(job, process)->time, standing->time);

	if (standing->stance == STANCE_BUSY)
		return site_of(job, process) && age < POLLING_NS;
	/* The last move is noted a scan late. */
	return site_of(job, process) && standing->stance == STANCE_WAITING &&
	       (age < standing->quiet ||
		(sighting_of(job, process)->in_call == sighting_of(job, process)->stack->code &&
		 age < standing->quiet + POLLING_NS));
}

static bool is_finalizing(const struct job *job, size_t process)
{
	const struct record_layer *objects = &job->resources->usages[process].objects;
	const struct site *site = site_of(job, process);

	return job->processes[process].mpi &&
	       ((site && site->role == CALL_SHUTDOWN) ||
		(objects->opened[FISCOPE_CLASS_EP] && !still_open(objects, FISCOPE_CLASS_DOMAIN)));
}

struct standing standing_at(const struct job *job, size_t index, uint64_t moment)
{
	const struct backlog *backlog = &job->pending->backlogs[index];
	const struct vital_signs *signs = &job->vitals->signs[index];
	const struct process *process = &job->processes[index];
	struct standing standing = { .time = min_u64(moment, signs->seen) };

	standing.quiet = quiet_at(signs, backlog, standing.time);
	standing.since_poll = elapsed(signs->seen - standing.time, backlog->since_poll);
	standing.is_finalizing = is_finalizing(job, index);
	standing.in_call = stuck_thread(signs, standing.time);
	if (process->stopped_for)
		standing.stance = STANCE_STOPPED;
	else if (has_died(job, index) && ended_before(job, index, moment))
		standing.stance = STANCE_DEAD;
	else if (process->state == PROCESS_EXITED && !has_died(job, index) &&
		 !elapsed(moment, signs->seen))
		standing.stance = STANCE_EXITED;
	else
		standing.stance = stance_of_living(signs, backlog, &standing);
	return standing;
}

struct phrase phrase_process(const struct process *process)
{
	struct phrase phrase = { "" };

	phrase_append(&phrase, "%d (pid %d on %s)", process->rank, process->pid, process->host);
	return phrase;
}

static bool any_runs(const struct job *job)
{
	for (size_t i = 0; i < job->process_count; i++)
		if (job->processes[i].state == PROCESS_RUNNING)
			return true;
	return false;
}

struct phrase phrase_death(const struct job *job, size_t process)
{
	const char *signal = job->processes[process].signal ?
				     sigabbrev_np(job->processes[process].signal) :
				     NULL;
	struct phrase phrase = { "" };

	if (signal)
		phrase_append(&phrase, "died of SIG%s", signal);
	else if (job->processes[process].state == PROCESS_EXITED)
		phrase_append(&phrase, "exited with status %d",
			      job->processes[process].exit_status);
	else if (job->processes[process].state == PROCESS_UNKNOWN)
		phrase_append(&phrase, "fell silent with its node");
	else
		phrase_append(&phrase, any_runs(job) ? "died" : "died or was stopped");
	return phrase;
}

struct phrase phrase_last_sample(const struct job *job, size_t process, uint64_t time)
{
	const struct site *site = site_of(job, process);
	uint64_t age = elapsed(sighting_of(job, process)->time, time);
	struct phrase phrase = { "" };

	if (site)
		phrase_append(&phrase, " It was last sampled in %s", site->text);
	if (site && age >= POLLING_NS)
		phrase_append(&phrase, ", %s earlier", words_of_ns(age).text);
	if (site)
		phrase_append(&phrase, ".");
	return phrase;
}

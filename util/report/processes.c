/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Who took part. */

#include <stdlib.h>
#include <string.h>

#include "src/text.h"
#include "src/units.h"
#include "util/report/job.h"
#include "util/report/phrases.h"

/* A hundred ticks: even a crowded host runs a thread that has slept more often than this. */
#define STOPPED_AFTER_NS NS_PER_S
/* While ranks are still appearing, none counts as missing. */
#define START_UP_NS (2 * NS_PER_S)

/* The last that carried traffic, or else the last opened. */
static const struct record_domain *main_domain(const struct record_header *header)
{
	static const struct record_domain none;
	const struct record_domain *last = &none;

	RECORD_EACH (record_domain, domain, header, BLOCK_DOMAIN)
		if (!domain->inner && (domain->carried || !last->carried))
			last = domain;
	return last;
}

static void merge(struct job *job, const struct record *record, size_t index)
{
	const struct record_header *header = record->header;
	const struct record_domain *domain = main_domain(header);
	struct process *process = &job->processes[index];
	uint64_t silence = elapsed(header->heartbeat, record->now);

	process->pid = header->pid;
	process->state = record->state;
	process->stopped_for = silence >= STOPPED_AFTER_NS ? silence : 0;
	process->flags = header->flags;
	process->started = header->started + header->wall_offset;
	process->duration = elapsed(header->started, record->now);
	process->starved = header->starved;
	process->libfabric_version = header->libfabric_version;
	process->host = must_format("%s", header->host);
	process->job = must_format("%s", header->job);
	process->command = must_format("%s", header->command);
	process->provider = must_format("%s", domain->provider);
	process->domain = must_format("%s", domain->name);
}

static int by_rank(const void *left, const void *right, void *processes)
{
	const struct process *a = (struct process *)processes + *(const size_t *)left;
	const struct process *b = (struct process *)processes + *(const size_t *)right;

	return a->rank != b->rank ? a->rank - b->rank : compare_u64(a->started, b->started);
}

static const struct process *nth(const struct job *job, size_t place)
{
	return &job->processes[job->by_rank[place]];
}

const struct process *job_process_of(const struct job *job, int rank)
{
	size_t low = 0, high = job->process_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (nth(job, middle)->rank < rank)
			low = middle + 1;
		else
			high = middle;
	}
	return low < job->process_count && nth(job, low)->rank == rank ? nth(job, low) : NULL;
}

const char *process_condition(const struct process *process)
{
	return process->stopped_for ? "stopped" : process_state_name(process->state);
}

static void find_other_jobs(struct job *job)
{
	for (size_t i = 1; i < job->process_count; i++) {
		if (!strcmp(nth(job, i)->job, nth(job, 0)->job))
			continue;
		if (!job->options.quiet)
			say("warning: these records come from different jobs, and are added together");
		job_add_finding(
			job, "mixed-jobs",
			"The records come from different jobs ('%s' and '%s'), and are added "
			"together. Give each job its own directory.",
			nth(job, 0)->job, nth(job, i)->job);
		return;
	}
}

static void find_stopped_ranks(struct job *job)
{
	const struct process *first = NULL;
	struct rank_list stopped = { 0 };

	for (size_t i = 0; i < job->process_count; i++) {
		if (!nth(job, i)->stopped_for)
			continue;
		first = first ? first : nth(job, i);
		rank_list_add(&stopped, nth(job, i)->rank);
	}
	if (first)
		job_add_finding(
			job, "stopped-rank",
			"Stopped: %s. Process %d on %s is alive, but none of it has run for %s, as "
			"after SIGSTOP or under a debugger. Resume it there with 'kill -CONT %d'.",
			rank_list_text(&stopped).text, first->pid, first->host,
			words_of_ns(first->stopped_for).text, first->pid);
}

static bool is_starting(const struct job *job)
{
	for (size_t i = 0; i < job->process_count; i++)
		if (job->processes[i].state == PROCESS_RUNNING &&
		    job->processes[i].duration < START_UP_NS)
			return true;
	return false;
}

static void find_missing_ranks(struct job *job)
{
	struct rank_list missing = { 0 };
	int next = 0;

	for (size_t i = 0; i < job->process_count && nth(job, i)->rank < job->size; i++) {
		rank_list_add_range(&missing, next, nth(job, i)->rank - 1);
		next = nth(job, i)->rank + 1;
	}
	rank_list_add_range(&missing, next, job->size - 1);
	if (missing.count && !is_starting(job))
		job_add_finding(
			job, "missing-ranks",
			"There is no record of %s, in a job of %d. Check that FI_HOOK, "
			"FI_PROVIDER_PATH and FI_SCOPE_DIR reach every host, that all hosts share the "
			"directory, and that no rank died before it opened libfabric.",
			rank_list_text(&missing).text, job->size);
}

static void finish(struct job *job)
{
	job->by_rank = must_calloc(job->process_count, sizeof(*job->by_rank));
	for (size_t i = 0; i < job->process_count; i++)
		job->by_rank[i] = i;
	qsort_r(job->by_rank, job->process_count, sizeof(*job->by_rank), by_rank, job->processes);
	find_other_jobs(job);
	find_stopped_ranks(job);
	find_missing_ranks(job);
}

char *job_summary(const struct job *job)
{
	static const char *const conditions[] = { "running", "stopped", "killed" };
	const struct process *first = nth(job, 0);
	uint64_t longest = 0;
	char counts[96] = "";

	for (size_t i = 0; i < job->process_count; i++)
		longest = max_u64(longest, job->processes[i].duration);
	for (size_t kind = 0; kind < ARRAY_SIZE(conditions); kind++) {
		size_t count = 0, len = strlen(counts);

		for (size_t i = 0; i < job->process_count; i++)
			count += !strcmp(process_condition(&job->processes[i]), conditions[kind]);
		if (count)
			snprintf(counts + len, sizeof(counts) - len, "; %zu %s", count,
				 conditions[kind]);
	}
	return must_format("%zu process%s over %s, libfabric %u.%u, %s%s", job->process_count,
			   job->process_count == 1 ? "" : "es",
			   *first->provider ? first->provider : "no domain",
			   FI_MAJOR(first->libfabric_version), FI_MINOR(first->libfabric_version),
			   words_of_ns(longest).text, counts);
}

static void print_text(const struct job *job, FILE *out)
{
	char *summary = job_summary(job);

	fprintf(out, "%s\n%s\n", nth(job, 0)->command, summary);
	if (job->options.filter.peers.count)
		fputs("Percentiles are not kept by peer; --detail shows each link's mean.\n", out);
	free(summary);
}

static void print_json(const struct job *job, struct json *json)
{
	json_open_array(json, "ranks");
	for (size_t i = 0; i < job->process_count; i++) {
		const struct process *process = nth(job, i);

		if (!job_shows(job, process))
			continue;
		json_open_object(json, NULL);
		json_int(json, "rank", process->rank);
		json_string(json, "host", process->host);
		json_int(json, "pid", process->pid);
		json_string(json, "provider", process->provider);
		json_string(json, "state", process_state_name(process->state));
		json_string(json, "domain", process->domain);
		json_string(json, "job", process->job);
		json_string(json, "command", process->command);
		json_bool(json, "rank_assigned", process->rank_assigned);
		json_bool(json, "complete", !(process->flags & RECORD_FULL));
		json_uint(json, "duration_ns", process->duration);
		json_bool(json, "stopped", process->stopped_for);
		json_close_object(json);
	}
	json_close_array(json);
}

static void free_processes(struct job *job)
{
	for (size_t i = 0; i < job->process_count; i++) {
		free(job->processes[i].host);
		free(job->processes[i].job);
		free(job->processes[i].command);
		free(job->processes[i].provider);
		free(job->processes[i].domain);
	}
	free(job->processes);
	free(job->by_rank);
}

const struct section processes_section = { merge, finish, print_text, print_json, free_processes };

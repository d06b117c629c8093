/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Who took part. */

#include <stdlib.h>
#include <string.h>

#include "src/text.h"
#include "src/units.h"
#include "util/report/job.h"

/* MPIs open several domains to probe them; the last is the one that they keep. */
static const struct record_domain *last_domain(const struct record_header *header)
{
	static const struct record_domain none;
	const struct record_domain *last = &none;

	RECORD_EACH (record_domain, domain, header, BLOCK_DOMAIN)
		if (!domain->inner)
			last = domain;
	return last;
}

static void merge(struct job *job, const struct record *record, size_t index)
{
	const struct record_header *header = record->header;
	const struct record_domain *domain = last_domain(header);

	job->processes[index] = (struct process){
		.rank = header->rank,
		.pid = header->pid,
		.size = header->size,
		.state = record->state,
		.flags = header->flags,
		.started = header->started + header->wall_offset,
		.duration = elapsed(header->started, record->now),
		.libfabric_version = header->libfabric_version,
		.host = must_format("%s", header->host),
		.job = must_format("%s", header->job),
		.command = must_format("%s", header->command),
		.provider = must_format("%s", domain->provider),
		.domain = must_format("%s", domain->name),
	};
}

static int by_rank(const void *left, const void *right)
{
	const struct process *a = *(struct process *const *)left,
			     *b = *(struct process *const *)right;

	return a->rank != b->rank ? compare_u64((uint64_t)a->rank, (uint64_t)b->rank) :
				    compare_u64(a->started, b->started);
}

/* Those without a rank come last, oldest first. The caller frees the array. */
static struct process **in_rank_order(const struct job *job)
{
	struct process **order = must_calloc(job->process_count, sizeof(struct process *));

	for (size_t i = 0; i < job->process_count; i++)
		order[i] = &job->processes[i];
	qsort(order, job->process_count, sizeof(struct process *), by_rank);
	return order;
}

static void finish(struct job *job)
{
	struct process **order = in_rank_order(job);
	const char *other_job = NULL;
	int last = -1;

	for (size_t i = 0; i < job->process_count; i++) {
		order[i]->rank_assigned = order[i]->rank < 0;
		if (order[i]->rank_assigned)
			order[i]->rank = last + (last < INT32_MAX);
		last = order[i]->rank;
		if (strcmp(order[i]->job, order[0]->job) != 0)
			other_job = order[i]->job;
	}
	if (other_job) {
		say("warning: these records come from different jobs, and are added together");
		job_add_finding(
			job, "mixed-jobs",
			"The records come from different jobs ('%s' and '%s'), and are added "
			"together. Give each job its own directory.",
			order[0]->job, other_job);
	}
	free(order);
}

static void print_text(const struct job *job, FILE *out)
{
	const struct process *first = &job->processes[0];
	size_t states[PROCESS_KILLED + 1] = { 0 };
	uint64_t longest = 0;

	for (size_t i = 0; i < job->process_count; i++) {
		states[job->processes[i].state]++;
		longest = max_u64(longest, job->processes[i].duration);
	}
	fprintf(out, "%s\n%zu process%s over %s, libfabric %u.%u, %s", first->command,
		job->process_count, job->process_count == 1 ? "" : "es",
		*first->provider ? first->provider : "no domain",
		FI_MAJOR(first->libfabric_version), FI_MINOR(first->libfabric_version),
		words_of_ns(longest).text);
	for (size_t state = 0; state < ARRAY_SIZE(states); state++)
		if (states[state] && state != PROCESS_EXITED)
			fprintf(out, "; %zu %s", states[state], process_state_name(state));
	putc('\n', out);
}

static void print_json(const struct job *job, struct json *json)
{
	struct process **order = in_rank_order(job);

	json_open_array(json, "ranks");
	for (size_t i = 0; i < job->process_count; i++) {
		const struct process *process = order[i];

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
		json_close_object(json);
	}
	json_close_array(json);
	free(order);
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
}

const struct section processes_section = { merge, finish, print_text, print_json, free_processes };

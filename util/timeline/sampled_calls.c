/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/timeline/sampled_calls.h"

#include <stdlib.h>
#include <string.h>

#include "util/analysis/computing_paths.h"
#include "util/model/job.h"

struct visitor {
	void (*visit)(const struct sampled_call *call, void *arg);
	void *arg;
};

struct job *sampled_job_load(const char *dir)
{
	struct job *job = must_calloc(1, sizeof(*job));

	job_load(job, dir, &(struct job_options){ .has_window = true });
	return job;
}

void sampled_job_free(struct job *job)
{
	job_free(job);
	free(job);
}

void sampled_processes_each(const struct job *job,
			    void (*visit)(const struct sampled_process *process, void *arg),
			    void *arg)
{
	for (size_t i = 0; i < job->process_count; i++) {
		const struct process *process = &job->processes[i];

		if (process->profile.counted)
			visit(&(struct sampled_process){ process->host, process->pid, process->rank,
							 job->start },
			      arg);
	}
}

static void visit_calls(const struct job *job, const struct thread *thread,
			struct sampled_call call, struct visitor visitor)
{
	const struct site *site = NULL;

	MOMENT_EACH (moment, job, thread) {
		const struct site *now = moment.stack ? moment.stack->site : NULL;

		if (moment.use == USE_OUTSIDE)
			continue;
		if (!call.name || now != site || moment.start != call.end) {
			if (call.name)
				visitor.visit(&call, visitor.arg);
			site = now;
			call.start = moment.start;
			call.waiting_ns = 0;
			call.name = site ? site->text : thread->is_exact ? "MPI" : "libfabric";
			call.caller = site ? site->frame.function : NULL;
		}
		call.end = moment.start + moment.ns;
		call.waiting_ns += is_waiting(moment.use) ? moment.ns : 0;
	}
	if (call.name)
		visitor.visit(&call, visitor.arg);
}

/*
 * Merges consecutive samples of one function into one bar of the timeline. A stretch is the time
 * between two MPI calls. A sample whose stretch is much shorter than the sampling period is merged
 * across a gap of up to four periods.
 */
static void visit_computing(const struct computing *computing, struct sampled_call call,
			    struct visitor visitor)
{
	call.is_computing = true;
	PLACED_SAMPLE_EACH(placed, computing)
	{
		const struct frame *function = sampled_function(placed.sample);
		const char *name = function ? function->function : sampled_state(placed.sample);
		bool is_short = placed.sample->stretch_ns < (float)computing->sample_ns / 4;

		if (!call.name || strcmp(name, call.name) != 0 ||
		    elapsed(call.end, placed.span.start) >
			    (is_short ? 4 * computing->sample_ns : 0)) {
			if (call.name)
				visitor.visit(&call, visitor.arg);
			call.name = name;
			call.start = max_u64(placed.span.start, call.end);
		}
		call.end = max_u64(placed.span.end, call.end);
	}
	if (call.name)
		visitor.visit(&call, visitor.arg);
}

void sampled_calls_each(const struct job *job,
			void (*visit)(const struct sampled_call *call, void *arg), void *arg)
{
	struct visitor visitor = { visit, arg };

	for (size_t i = 0; i < job->process_count; i++) {
		const struct process *process = &job->processes[i];
		struct sampled_call call = { .host = process->host, .pid = process->pid };

		THREAD_EACH (thread, &process->profile) {
			if (!process->profile.counted || !thread->sample_count)
				continue;
			call.tid = thread->tid;
			visit_calls(job, thread, call, visitor);
			call.row++;
		}
		visit_computing(&process->computing, call, visitor);
	}
}

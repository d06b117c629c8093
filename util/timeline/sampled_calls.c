/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/timeline/sampled_calls.h"

#include "util/model/job.h"

struct visitor {
	void (*visit)(const struct sampled_call *call, void *arg);
	void *arg;
};

static void visit_thread(const struct job *job, const struct thread *thread,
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
			call.function = site ? site->frame.function : NULL;
		}
		call.end = moment.start + moment.ns;
		call.waiting_ns += is_waiting(moment.use) ? moment.ns : 0;
	}
	if (call.name)
		visitor.visit(&call, visitor.arg);
}

void sampled_calls_each(const char *dir, void (*visit)(const struct sampled_call *call, void *arg),
			void *arg)
{
	struct job job;

	job_load(&job, dir, &(struct job_options){ .has_window = true });
	for (size_t i = 0; i < job.process_count; i++) {
		const struct process_profile *profile = &job.processes[i].profile;
		struct sampled_call call = { .host = job.processes[i].host,
					     .pid = job.processes[i].pid };

		THREAD_EACH (thread, profile) {
			if (!profile->counted || !thread->sample_count)
				continue;
			call.tid = thread->tid;
			visit_thread(&job, thread, call, (struct visitor){ visit, arg });
			call.thread++;
		}
	}
	job_free(&job);
}

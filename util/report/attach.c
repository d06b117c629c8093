/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/report/attach.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/text/text.h"
#include "util/model/job.h"
#include "util/system/helper.h"
#include "util/views/places.h"

static const struct stack *parse_stack(struct stacks *stacks, char *text)
{
	struct code_address *addresses[STACK_DEPTH_MAX];
	size_t depth = 0;

	for (char *line; depth < ARRAY_SIZE(addresses) && (line = strsep(&text, "\n"));) {
		uint64_t offset = strtoull(line, &line, 16);

		if (*line == '\t')
			addresses[depth++] = symbols_address(
				symbols_module(&stacks->symbols, line + 1, NULL), offset);
	}
	return stacks_add(stacks, FISCOPE_OP_NONE, addresses, depth);
}

static void attach_to(struct job *job, size_t index, struct thread_state *thread)
{
	const struct process *process = &job->processes[index];
	char pid[16], tid[16], *problem = NULL, *text;

	snprintf(pid, sizeof(pid), "%d", process->pid);
	snprintf(tid, sizeof(tid), "%d", thread->tid);
	text = helper_output("attach", (const char *const[]){ pid, tid, NULL }, NULL, &problem);
	if (text) {
		thread->stack = parse_stack(job->stacks, text);
		thread->time = job->processes[index].liveness.seen;
		thread->attached = true;
	} else {
		say("cannot attach to rank %d (pid %d): %s", process->rank, process->pid, problem);
	}
	free(problem);
	free(text);
}

void attach_to_processes(struct job *job)
{
	char host[sizeof(((struct record_header *)0)->host)] = "";
	const struct process *elsewhere = NULL;

	gethostname(host, sizeof(host) - 1);
	for (size_t index = 0; index < job->process_count; index++) {
		const struct process *process = &job->processes[index];
		struct liveness *liveness = &job->processes[index].liveness;

		if (process->state != PROCESS_RUNNING || !job_shows(job, process))
			continue;
		/* The main thread may hold the others up without ever having communicated. */
		if (!thread_with_tid(liveness, process->pid))
			PUSH(liveness->threads, liveness->thread_count)->tid = process->pid;
		for (size_t i = 0; i < liveness->thread_count; i++) {
			if (place_is_known(job, index, &liveness->threads[i]))
				continue;
			if (!strcmp(process->host, host))
				attach_to(job, index, &liveness->threads[i]);
			else if (!elsewhere)
				elsewhere = process;
		}
	}
	if (elsewhere)
		say("to attach to rank %d, run this on %s", elsewhere->rank, elsewhere->host);
	stacks_resolve(job->stacks, job->dir);
}

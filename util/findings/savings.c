/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/findings/savings.h"

#include "util/analysis/shares.h"

#define MIN_SAVING_NS (200 * NS_PER_MS)
#define MIN_SAVING_ONE_IN 10

uint64_t communication_time_of(const struct process *process)
{
	const struct thread *thread = process->profile.counted;

	if (thread && thread->is_exact)
		return series_total(&thread->inside);
	return scaled(run_time_of(process), times_communicating(&process->times),
		      process->times.whole);
}

bool has_run_time(const struct job *job, const struct process *process)
{
	return run_time_of(process) && !process_is_helper(job, index_of(job, process));
}

bool saving_is_notable(const struct process *process, uint64_t ns)
{
	return ns >= max_u64(MIN_SAVING_NS, run_time_of(process) / MIN_SAVING_ONE_IN);
}

struct phrase phrase_saving(const struct process *process, uint64_t ns)
{
	struct phrase phrase = { "" };

	phrase_append(&phrase, "about %s (%.0f%%)", format_ns(ns).text,
		      100 * share_in(ns, run_time_of(process)));
	return phrase;
}

struct phrase phrase_mpi_site(const struct process *process, uint32_t site)
{
	const struct stack *stack = site_stack_of(process, site);

	return stack ? phrase_call_path(stack) : (struct phrase){ "an MPI call" };
}

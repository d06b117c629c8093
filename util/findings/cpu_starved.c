/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This finding reports a runnable rank that had no CPU, and what it shares its CPUs with. */

#include <math.h>
#include <stdlib.h>

#include "util/analysis/delays.h"
#include "util/analysis/shares.h"
#include "util/findings/straggler.h"
#include "util/findings/suspects.h"

#define MIN_CPU_WAIT 0.25
#define MIN_CPU_WAIT_OF_A_TEAM 0.1
#define MIN_CPU_WAIT_NS NS_PER_S
/* A process that uses this much of its CPUs leaves next to nothing for others. */
#define SATURATED 0.8

static bool has_cpu(const struct binding *binding, int cpu)
{
	return cpu < BINDING_CPUS && binding->cpus[cpu / 64] >> cpu % 64 & 1;
}

static size_t cpu_count(const struct binding *binding)
{
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(binding->cpus); i++)
		count += (size_t)__builtin_popcountll(binding->cpus[i]);
	return count;
}

/* Returns "CPU 3" or "CPUs 0-3,8". */
static struct phrase phrase_cpus(const struct binding *binding)
{
	struct phrase phrase = { "" };
	const char *separator = cpu_count(binding) == 1 ? "CPU " : "CPUs ";

	for (int cpu = 0; cpu < BINDING_CPUS; cpu++) {
		if (!has_cpu(binding, cpu))
			continue;
		if (!cpu || !has_cpu(binding, cpu - 1))
			phrase_append(&phrase, "%s%d", separator, cpu);
		else if (!has_cpu(binding, cpu + 1))
			phrase_append(&phrase, "-%d", cpu);
		separator = ",";
	}
	return phrase;
}

/* Lists the ranks that can run only where this one can, itself included. */
static struct rank_list ranks_confined_with(const struct job *job, const struct process *process)
{
	struct rank_list list = { 0 };

	for (const struct process *other = job->processes;
	     other < job->processes + job->process_count; other++) {
		bool is_confined =
			!strcmp(other->host, process->host) && cpu_count(&other->binding);

		for (size_t i = 0; i < ARRAY_SIZE(other->binding.cpus); i++)
			is_confined &= !(other->binding.cpus[i] & ~process->binding.cpus[i]);
		if (is_confined)
			rank_list_add(&list, other->rank);
	}
	return list;
}

/* Estimates the number of busy threads, assuming that each gets as much CPU as the main thread. */
static double busy_threads(const struct process *process)
{
	struct cpu_use main = process->profile.main_cpu;

	return main.running_ns ?
		       process->binding.busy_cpus / share_in(main.running_ns, main.span_ns) :
		       0;
}

static void explain(const struct job *job, const struct process *process, struct phrase *evidence,
		    const char **advice)
{
	const struct binding *binding = &process->binding;
	struct rank_list sharers = ranks_confined_with(job, process);
	double threads = round(busy_threads(process)), cpus = (double)cpu_count(binding);

	*advice = "Give each rank and each busy thread a core of its own: check the binding, "
		  "OMP_NUM_THREADS and other work on the host.";
	if (!cpus)
		return;
	if ((double)sharers.count > cpus) {
		phrase_append(evidence, " Its binding is %s, which %s share.",
			      phrase_cpus(binding).text, rank_list_text(&sharers).text);
		*advice = "Give each rank a core of its own: check the launcher's binding, and how "
			  "many ranks it puts on a node.";
	} else if (threads > 1 && (binding->busy_cpus >= SATURATED * cpus ||
				   threads * (double)sharers.count > cpus)) {
		phrase_append(evidence, " It has about %.0f busy threads, and its binding is %s",
			      threads, phrase_cpus(binding).text);
		phrase_append(evidence, sharers.count > 1 ? ", which %s share." : ".",
			      rank_list_text(&sharers).text);
		*advice = "Bind each rank to as many cores as it has busy threads, or lower "
			  "OMP_NUM_THREADS.";
	} else {
		phrase_append(evidence,
			      " Its binding is %s, which the job's own ranks do not overfill.",
			      phrase_cpus(binding).text);
		*advice = "Look for other work on that host, and for a CPU quota.";
	}
}

/* Returns how much the run has lost because this rank had less of a CPU than the others. */
static uint64_t cost_of(const struct job *job, const struct process *process)
{
	uint64_t ns = 0;

	for (size_t i = 0; i < job->delays->count; i++) {
		const struct delay *delay = &job->delays->list[i];

		if (delay->code.state == CPU_DENIED && delay->processes[0] == process &&
		    !delay->all_turns_ns)
			ns += delay->ns;
	}
	return lateness_is_notable(job, (double)ns, (double)job->delays->run_ns) ? ns : 0;
}

/*
 * The threads of an OpenMP team sleep while they wait for each other, which hides their wait for a
 * CPU. So a rank with more busy threads than CPUs has a lower threshold.
 */
static bool is_starved(const struct job *job, const struct process *process)
{
	const struct times *times = &process->times;
	double cpus = (double)cpu_count(&process->binding),
	       wait = share_in(times->cpu_wait, times->whole);
	uint64_t cost = cost_of(job, process);

	if (cpus && process->binding.busy_cpus >= SATURATED * cpus &&
	    round(busy_threads(process)) > cpus && times->whole >= MIN_CPU_WAIT_NS &&
	    wait >= MIN_CPU_WAIT_OF_A_TEAM)
		return true;
	return (times->cpu_wait >= MIN_CPU_WAIT_NS && wait >= MIN_CPU_WAIT) ||
	       (cost && times->cpu_wait >= cost / 2);
}

void find_cpu_starved(const struct job *job, struct findings *findings)
{
	struct suspects suspects = { 0 };
	struct phrase evidence = { "" };
	const struct process *worst;
	struct finding *finding;
	const char *advice;
	uint64_t cost;

	EACH_PROCESS (process, job)
		if (is_starved(job, process))
			suspects_add(&suspects, process, process->times.cpu_wait);
	if (!(worst = suspects.worst.process))
		return;
	if ((cost = cost_of(job, worst)))
		phrase_append(&evidence, " That kept the others waiting for about %s.",
			      format_ns(cost).text);
	explain(job, worst, &evidence, &advice);
	finding = finding_add(
		findings, "cpu-starved", "%s waited for a CPU for %s, %.0f%% of its time, on %s.%s",
		phrase_suspects(&suspects).text, format_ns(worst->times.cpu_wait).text,
		100 * share_in(worst->times.cpu_wait, worst->times.whole), worst->host,
		evidence.text);
	finding_advise(finding, "%s", advice);
	finding_take_suspects(finding, &suspects);
}

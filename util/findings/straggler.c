/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This finding reports ranks that keep the others waiting, and the code in which they do. A delay
 * is time that some ranks spend and the others wait for (see util/analysis/delays.h).
 */

#include "util/findings/straggler.h"

#include <stdio.h>
#include <stdlib.h>

#include "util/analysis/shares.h"
#include "util/findings/delay_phrases.h"

#define MIN_COST_NS (200 * NS_PER_MS)
#define MIN_COST 0.07
/* A delay that happens once, such as reading the input, does not grow with the run. */
#define MIN_COST_ONCE_NS NS_PER_S
/* Every job reads its input and writes its results, so blocking once must cost this larger share. */
#define MIN_COST_OF_BLOCKING_ONCE 0.2
/* Jitter makes the ranks late in turn in every run, so such a delay must cost this larger share. */
#define MIN_COST_OF_TURNS 0.12
/* Ranks that compete for CPUs drift apart by chance, by up to this share of their CPU wait. */
#define CROWDING_ALLOWANCE 0.25
/* An excess above this share of the run is the job's whole work, which nobody would remove. */
#define MAX_EXCESS 0.9
/* A rank has worker threads if threads besides its main one keep this many CPUs busy. */
#define MIN_WORKER_CPUS 0.2
#define MAX_DELAYS_NAMED 3
/* A further delay is named if it is at least this fraction of the longest. */
#define WORTH_NAMING 0.2

bool lateness_is_notable(const struct job *job, double ns, double run_ns)
{
	double cpu_wait = share_in(job->shares->total.cpu_wait, job->shares->total.whole);

	return ns >= MIN_COST_NS && ns >= (MIN_COST + CROWDING_ALLOWANCE * cpu_wait) * run_ns;
}

/* A rank that lacks a CPU has a finding of its own. */
static bool counts(const struct job *job, const struct delay *delay)
{
	if (delay->code.state == CPU_DENIED)
		return false;
	if (delay_is_repeated(delay))
		return true;
	return delay->ns >= MIN_COST_ONCE_NS &&
	       (delay->code.state != CPU_BLOCKED ||
		share_in(delay->ns, job->delays->run_ns) >= MIN_COST_OF_BLOCKING_ONCE);
}

/* Delays are added up if they are of one rank, or of ranks that are late in turn. */
static bool is_notable(const struct job *job, const struct delay *delay)
{
	const struct delays *delays = job->delays;
	double ns = 0;

	for (const struct delay *other = delays->list; other < delays->list + delays->count;
	     other++)
		if (counts(job, other) && other->all_turns_ns == delay->all_turns_ns &&
		    (delay->all_turns_ns || other->processes[0] == delay->processes[0]))
			ns += (double)other->ns;
	if (delay->all_turns_ns)
		ns *= MIN_COST / MIN_COST_OF_TURNS;
	return counts(job, delay) && lateness_is_notable(job, ns, (double)delays->run_ns);
}

static void print_serialized(FILE *out, const struct delay *delay)
{
	fprintf(out, "%s %s one after another, mostly %s, so that each waits %s for the others",
		phrase_late_ranks(delay).text,
		delay->code.state == CPU_BLOCKED ? "are blocked" : "work",
		phrase_delay_code(delay).text, format_ns(delay->ns).text);
	if (delay->waits_in)
		fprintf(out, ", as in %s", phrase_call_path(delay->waits_in).text);
	fputc('.', out);
}

/* Returns whether the same function makes another rank late at another call. */
static bool is_late_elsewhere(const struct job *job, const struct delay *delay)
{
	const struct delays *delays = job->delays;

	for (const struct delay *other = delays->list; other < delays->list + delays->count;
	     other++)
		if (other->code.before != delay->code.before &&
		    function_key(other->code.frame) == function_key(delay->code.frame))
			return true;
	return false;
}

static void print_excess(FILE *out, const struct job *job, const struct delay *delay)
{
	const struct frame *frame = delay->code.frame;
	bool is_one = delay->count == 1;

	fputs(phrase_late_ranks(delay).text, out);
	if (delay->all_turns_ns)
		fputs(is_one ? ", in some steps," : ", each in turn,", out);
	if (delay->code.state == CPU_BLOCKED)
		fprintf(out, " %s blocked for", is_one ? "is" : "are");
	else
		fputs(is_one ? " spends" : " spend", out);
	fprintf(out, " %s longer than the others ", format_ns(delay->ns).text);
	if (delay->code.state == CPU_IN_OTHER_THREADS)
		fprintf(out, "waiting for %s other threads ", is_one ? "its" : "their");
	fputs(phrase_delay_code(delay).text, out);
	if (frame && frame->function && !frame_is_python(frame) && delay->code.before &&
	    is_late_elsewhere(job, delay))
		fprintf(out, " before %s", delay->code.before->site->text);
	if (delay->waits_in)
		fprintf(out, ", and they wait for %s in %s", is_one ? "it" : "them",
			delay->waits_in == delay->code.before && !frame ?
				"that call" :
				phrase_call_path(delay->waits_in).text);
	fputc('.', out);
}

static const char *how_to_name_functions(const struct delay *delay)
{
	static const char *const remedies[FUNCTION_SAMPLING_COUNT] = {
		[FUNCTIONS_SAMPLED] = "",
		[FUNCTIONS_TURNED_OFF] =
			" To see the function, run without FI_PERF_FUNCTIONS=never and FI_SCOPE_SANDBOX.",
		[FUNCTIONS_UNDER_SECCOMP] =
			" To see the function, set FI_PERF_FUNCTIONS=always if seccomp allows perf_event_open.",
		[FUNCTIONS_FORBIDDEN] =
			" To see the function, run where kernel.perf_event_paranoid is 2 or less.",
		[FUNCTIONS_UNAVAILABLE] = " To see the function, run where perf_event_open works.",
	};

	return delay->code.state == CPU_COMPUTING ?
		       remedies[delay->processes[0]->computing.function_sampling] :
		       "";
}

static struct phrase phrase_gain(const struct job *job, uint64_t ns)
{
	struct phrase phrase = { "" };

	phrase_append(&phrase, "%s (%.0f%%)", format_ns(ns).text,
		      100 * share_in(ns, job->delays->run_ns));
	return phrase;
}

static bool has_busy_workers(const struct process *process)
{
	struct cpu_use main = process->profile.main_cpu;

	return process->binding.busy_cpus - share_in(main.running_ns, main.span_ns) >=
	       MIN_WORKER_CPUS;
}

static bool follows_open_collective(const struct delay *delay)
{
	struct mpi_call_info call =
		mpi_calls[delay->code.after ? delay->code.after->mpi_call : CALL_NONE];

	return call.kind == MPI_KIND_COLLECTIVE && call.traits & CALL_NONBLOCKING &&
	       delay->waits_in && mpi_calls[delay->waits_in->mpi_call].kind == MPI_KIND_COMPLETION;
}

/* Returns a sentence on what the records cannot tell about the delay, or "". */
static const char *caveat_of(const struct delay *delay)
{
	if (*how_to_name_functions(delay))
		return how_to_name_functions(delay);
	if (follows_open_collective(delay))
		return " Its non-blocking collective may also stand still meanwhile: try calling "
		       "MPI_Test there.";
	if (delay->code.state == CPU_IN_OTHER_THREADS || has_busy_workers(delay->processes[0]))
		return " The extra time may go to work on its other threads, which are not sampled.";
	return "";
}

static void advise(const struct job *job, struct finding *finding, const struct delay *longest,
		   uint64_t cost, uint64_t gain)
{
	if (longest->is_serialized)
		finding_advise(
			finding,
			"Let the ranks do this at the same time, or pass their results on in "
			"smaller pieces. That would save up to %s.%s",
			phrase_gain(job, longest->ns).text, caveat_of(longest));
	else if (longest->code.state == CPU_BLOCKED)
		finding_advise(finding,
			       "It is not computing: look there for file I/O, a lock or a sleep. "
			       "The run would be about %s shorter without it.%s",
			       phrase_gain(job, cost).text, caveat_of(longest));
	else if (longest->code.is_in_kernel)
		finding_advise(
			finding,
			"Look there for file I/O, other system calls or page faults. The run "
			"would be about %s shorter without them.",
			phrase_gain(job, cost).text);
	else if (share_in(cost, job->delays->run_ns) > MAX_EXCESS)
		finding_advise(finding, "Balancing this work would save about %s.%s",
			       phrase_gain(job, gain).text, caveat_of(longest));
	else
		finding_advise(finding,
			       "Balancing this work would save about %s, and removing the excess "
			       "about %s.%s",
			       phrase_gain(job, gain).text, phrase_gain(job, cost).text,
			       caveat_of(longest));
}

static void add_ranks(const struct job *job, struct finding *finding)
{
	const struct delays *delays = job->delays;

	for (const struct delay *delay = delays->list; delay < delays->list + delays->count;
	     delay++)
		for (size_t i = 0; i < delay->count && (i || is_notable(job, delay)) &&
				   finding_add_rank(finding, delay->processes[i]->rank);
		     i++)
			;
}

static void report_delays(const struct job *job, struct findings *findings)
{
	const struct delay *end = job->delays->list + job->delays->count, *longest = NULL;
	uint64_t cost = 0, gain = 0, unnamed = 0;
	size_t named = 0, len;
	char *evidence = NULL;
	FILE *out = must_exist(open_memstream(&evidence, &len));

	for (const struct delay *delay = job->delays->list; delay < end; delay++) {
		if (!is_notable(job, delay))
			continue;
		longest = longest ? longest : delay;
		cost += delay->ns;
		gain += delay->balancing_ns;
		if (named == MAX_DELAYS_NAMED ||
		    (double)delay->ns < WORTH_NAMING * (double)longest->ns) {
			unnamed += delay->ns;
			continue;
		}
		fputs(named++ ? " " : "", out);
		if (delay->is_serialized)
			print_serialized(out, delay);
		else
			print_excess(out, job, delay);
	}
	if (unnamed)
		fprintf(out, " Smaller causes add %s.", format_ns(unnamed).text);
	fclose(out);
	if (longest) {
		struct finding *finding = finding_add(findings, "straggler", "%s", evidence);

		advise(job, finding, longest, cost, gain);
		add_ranks(job, finding);
	}
	free(evidence);
}

void find_straggler(const struct job *job, struct findings *findings)
{
	if (!job->delays->are_known)
		find_straggler_in_samples(job, findings);
	else if (job->delays->count)
		report_delays(job, findings);
}

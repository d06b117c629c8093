/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/views/verdict.h"

#include <stdlib.h>

#include "util/analysis/efficiency.h"
#include "util/analysis/shares.h"
#include "util/findings/delay_phrases.h"
#include "util/model/ops.h"
#include "util/model/peers.h"
#include "util/views/profile.h"
#include "util/views/tables.h"

#define RANKS_NAMED 4
/* This share of the run in communication is too much to call the job healthy. */
#define MUCH_COMMUNICATION 0.15
/* So is this share without a CPU, even in a run that is too short for a finding. */
#define MUCH_CPU_WAIT 0.25
#define MIN_NETWORK_SHARE 0.02

/* Returns the first finding of the most severe kind, among those that no other one explains. */
static const struct finding *most_severe(const struct findings *findings)
{
	const struct finding *worst = NULL;

	for (size_t i = 0; i < findings->count; i++)
		if (!findings->list[i]->cause && (!worst || findings->list[i]->kind < worst->kind))
			worst = findings->list[i];
	return worst;
}

static const struct finding *first_caveat(const struct findings *findings)
{
	for (size_t i = 0; i < findings->count; i++)
		if (findings->list[i]->kind == KIND_CAVEAT)
			return findings->list[i];
	return NULL;
}

static void print_ranks(const struct finding *finding, FILE *out)
{
	size_t named = min_u64(finding->rank_count, RANKS_NAMED);

	for (size_t i = 0; i < named; i++) {
		if (!i)
			fprintf(out, ": look at rank%s ", named > 1 ? "s" : "");
		else
			fputs(i + 1 == finding->rank_count ? " and " : ", ", out);
		fprintf(out, "%d", finding->ranks[i]);
	}
	fputs(finding->rank_count > named ? " and others" : "", out);
}

/* Prints the outcome if no finding explains it. If much time went to communication, says why. */
static void print_no_finding(const struct job *job, FILE *out)
{
	const struct delay *delay = job->delays->count ? job->delays->list : NULL;
	const struct efficiency *efficiency = job->efficiency;
	const struct times *total = &job->shares->total;
	double share =
		job->shares->is_exact ? 1 - efficiency->parallel : communicating_share(total);
	double cpu_wait = share_in(total->cpu_wait, total->whole);

	if ((share < MUCH_COMMUNICATION && cpu_wait < MUCH_CPU_WAIT) ||
	    !shares_are_telling(job->shares)) {
		fputs("Nothing in the records points at a hang, a failure or lost time", out);
		return;
	}
	fputs("Nothing in the records points at a hang or a failure. ", out);
	if (share < MUCH_COMMUNICATION) {
		fprintf(out, "The ranks lacked a CPU for %.0f%% of the run", 100 * cpu_wait);
		return;
	}
	fprintf(out, "%.0f%% of the run ", 100 * share);
	if (share_in(efficiency->network_min_ns, efficiency->run_ns) > share / 2)
		fputs("goes to communication, most of it to moving messages", out);
	else if (delay && delay->code.state != CPU_DENIED &&
		 share_in(delay->balancing_ns, efficiency->run_ns) > share / 2)
		fprintf(out, "goes to communication, most of it to waiting for rank %d %s",
			delay->processes[0]->rank, phrase_delay_code(delay).text);
	else if (efficiency->communication - efficiency->parallel > share / 2)
		fputs("goes to waiting, mostly because some ranks have less to do than the rest",
		      out);
	else if (cpu_wait > share / 4)
		fprintf(out,
			"goes to communication and waiting, and the ranks lacked a CPU for %.0f%% of the run",
			100 * cpu_wait);
	else
		fputs("goes to communication and waiting, and no one cause was found", out);
}

static void print_outcome(const struct report *report, FILE *out)
{
	const struct finding *worst = most_severe(&report->findings);
	const struct finding *caveat = first_caveat(&report->findings);

	if (!worst || worst->kind > KIND_SLOW) {
		print_no_finding(&report->job, out);
	} else {
		if (worst->kind == KIND_HANG)
			fputs(job_is_running(&report->job) ? "The job is stuck" :
							     "The job was stuck",
			      out);
		else
			fputs(worst->kind == KIND_FAILURE ? "Something failed" : "Time was lost",
			      out);
		fprintf(out, " (%s)", worst->id);
		print_ranks(worst, out);
	}
	if (caveat)
		fprintf(out, ", but the records may not tell all (%s)", caveat->id);
	fputs(".\n", out);
}

static void print_network_bounds(const struct efficiency *efficiency, FILE *out)
{
	if (!efficiency->has_network_bounds)
		return;
	if (share_in(efficiency->network_max_ns, efficiency->run_ns) < MIN_NETWORK_SHARE) {
		fprintf(out, "A perfect network would save less than %.0f%%.\n",
			100 * MIN_NETWORK_SHARE);
		return;
	}
	fputs("A perfect network would save ", out);
	if (efficiency->network_min_ns < efficiency->network_max_ns / 20)
		fputs("at most ", out);
	else if (efficiency->network_min_ns < efficiency->network_max_ns / 20 * 19)
		fprintf(out, "between %s and ", format_ns(efficiency->network_min_ns).text);
	else
		fputs("about ", out);
	fprintf(out, "%s; %s.\n", format_ns(efficiency->network_max_ns).text,
		efficiency->is_bandwidth_bound ? "bandwidth matters more than latency" :
						 "latency matters more than bandwidth");
}

/* The efficiency of a job that is stuck says only how long it has been so. */
static void print_efficiency(const struct report *report, FILE *out)
{
	const struct finding *worst = most_severe(&report->findings);
	const struct efficiency *efficiency = report->job.efficiency;
	const struct shares *shares = report->job.shares;

	if (!shares->is_exact || shares->process_count < 2 || (worst && worst->kind == KIND_HANG))
		return;
	fprintf(out, "Parallel efficiency is %.0f%%: load balance %.0f%%",
		100 * efficiency->parallel, 100 * efficiency->load_balance);
	if (efficiency->node_count > 1 && efficiency->node_count < shares->process_count)
		fprintf(out, " (%.0f%% between nodes, %.0f%% within them)",
			100 * efficiency->between_nodes, 100 * efficiency->within_nodes);
	fprintf(out, ", communication %.0f%%.\n", 100 * efficiency->communication);
	print_network_bounds(efficiency, out);
}

static const char *end_of_traffic(const struct job *job)
{
	return filter_is_set(&job->options.filter) ? ", of what the filter admits.\n" : ".\n";
}

static void print_mpi_traffic(const struct job *job, FILE *out)
{
	const struct link_totals *peers = &job->mpi_peers->pairs.totals;

	if (!peers->count)
		return;
	fprintf(out, "Besides collectives, MPI moved %s in %s", format_bytes(peers->bytes).text,
		phrase_count(peers->count, "message").text);
	if (peers->bytes && peers->bytes == peers->bytes_within_nodes)
		fputs(", all within nodes", out);
	else if (peers->bytes)
		fprintf(out, ", %.0f%% of it within nodes",
			100 * share_in(peers->bytes_within_nodes, peers->bytes));
	fputs(end_of_traffic(job), out);
}

static void print_other_carrier(const struct job *job, FILE *out)
{
	if (job_has_mpi_layer(job) && job->process_count > 1 &&
	    !filter_is_set(&job->options.filter))
		fprintf(out, "libfabric carried nothing: MPI used %s.\n",
			job_host_count(job) == 1 ?
				"its own transport within the node" :
				"other transports, such as UCX and shared memory");
}

static void print_traffic(const struct job *job, FILE *out)
{
	uint64_t count = 0, bytes = 0, counts[SIZE_CLASS_COUNT] = { 0 }, smaller = 0;
	unsigned int median = 0;

	for (size_t i = 0; i < job->ops->count; i++) {
		const struct op_stats *op = job->ops->list[i];

		if (op->inner || !fiscope_op_is_transfer(op->code) || is_receive(op->code))
			continue;
		count += op->all.totals.count;
		bytes += op->all.totals.bytes;
		for (size_t size = 0; size < SIZE_CLASS_COUNT; size++)
			counts[size] += op->sizes[size] ? op->sizes[size]->totals.count : 0;
	}
	if (!count) {
		print_other_carrier(job, out);
		return;
	}
	while (median < SIZE_CLASS_COUNT - 1 && (smaller += counts[median]) <= count / 2)
		median++;
	fprintf(out, "%s%s moved %s", job_has_mpi_layer(job) ? "In libfabric, " : "",
		phrase_count(count, "transfer").text, format_bytes(bytes).text);
	if (count > 1)
		fprintf(out, ", most of them %s or less each",
			format_bytes(size_class_limit(median)).text);
	fputs(end_of_traffic(job), out);
}

char *report_verdict(const struct report *report)
{
	char *text = NULL, *shares = profile_sentence(&report->job);
	size_t len;
	FILE *out = must_exist(open_memstream(&text, &len));

	print_outcome(report, out);
	if (shares)
		fprintf(out, "%s\n", shares);
	print_efficiency(report, out);
	print_mpi_traffic(&report->job, out);
	print_traffic(&report->job, out);
	fclose(out);
	free(shares);
	return must_exist(text);
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/views/verdict.h"

#include <stdlib.h>

#include "util/findings/phrases.h"
#include "util/model/ops.h"
#include "util/views/profile.h"

#define RANKS_NAMED 4

/* The first of the gravest kind, of those that no other finding explains. */
static const struct finding *gravest(const struct findings *findings)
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

static bool is_alive(const struct job *job)
{
	for (size_t i = 0; i < job->process_count; i++)
		if (job->processes[i].state == PROCESS_RUNNING)
			return true;
	return false;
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

static void print_outcome(const struct report *report, FILE *out)
{
	const struct finding *worst = gravest(&report->findings);
	const struct finding *caveat = first_caveat(&report->findings);

	if (!worst || worst->kind > KIND_SLOW) {
		fputs("Nothing in the records points at a hang, a failure or lost time", out);
	} else {
		if (worst->kind == KIND_HANG)
			fputs(is_alive(&report->job) ? "The job is stuck" : "The job was stuck",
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

static void print_traffic(const struct job *job, FILE *out)
{
	uint64_t count = 0, bytes = 0, counts[SIZE_CLASS_COUNT] = { 0 }, smaller = 0;
	unsigned int median = 0;

	for (size_t i = 0; i < job->ops->count; i++) {
		const struct op_stats *op = job->ops->list[i];

		if (op->inner || !fiscope_op_is_transfer(op->code) || is_receive(op->code))
			continue;
		count += op->all.tally.count;
		bytes += op->all.tally.bytes;
		for (size_t size = 0; size < SIZE_CLASS_COUNT; size++)
			counts[size] += op->sizes[size] ? op->sizes[size]->tally.count : 0;
	}
	if (!count)
		return;
	while (median < SIZE_CLASS_COUNT - 1 && (smaller += counts[median]) <= count / 2)
		median++;
	fprintf(out, "%s moved %s", phrase_count(count, "transfer").text,
		words_of_bytes(bytes).text);
	if (count > 1)
		fprintf(out, ", most of them %s or less each",
			words_of_bytes(size_class_limit(median)).text);
	fputs(filter_is_set(&job->options.filter) ? ", of what the filter admits.\n" : ".\n", out);
}

char *report_verdict(const struct report *report)
{
	char *text = NULL, *shares = profile_sentence(&report->job);
	size_t len;
	FILE *out = must_exist(open_memstream(&text, &len));

	print_outcome(report, out);
	if (shares)
		fprintf(out, "%s\n", shares);
	print_traffic(&report->job, out);
	fclose(out);
	free(shares);
	return must_exist(text);
}

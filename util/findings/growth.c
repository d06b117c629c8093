/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This finding reports objects and posted receives whose number only grows. A pool that is filled
 * at once does not count.
 */

#include "util/findings/suspects.h"

#define MIN_RISES 10
#define MIN_SPAN_NS (500 * NS_PER_MS)
/* Healthy programs have large caches of registrations and large pools of receives. */
#define MIN_BUFFERS 400
#define MIN_OBJECTS 100
/* A leak has grown for at least 1/RUN_SHARE of the run, or was still growing near its end. */
#define RUN_SHARE 4

/*
 * This counts the receives that the record lists as outstanding. Posts minus completions would be
 * wrong, since a receive that completes on a counter has no completion entry.
 */
static uint64_t count_receives(const struct backlog *backlog)
{
	uint64_t count = backlog->untracked;

	for (size_t i = 0; i < backlog->outstanding_count; i++)
		if (is_receive(backlog->outstanding[i].code) && !backlog->outstanding[i].probe)
			count += backlog->outstanding[i].count;
	return count;
}

static uint64_t level_of(const struct process *process, const struct growth *growth)
{
	if (growth->rise.kind == GROWTH_OF_RECEIVES)
		return count_receives(&process->backlog);
	return still_open(&process->resources.objects, growth->rise.kind);
}

static bool is_leak(const struct process *process, const struct growth *growth)
{
	const struct record_growth *rise = &growth->rise;
	uint64_t span = elapsed(rise->start, rise->peak_time);
	uint64_t part = process->duration / RUN_SHARE;
	bool is_buffer = rise->kind == FISCOPE_CLASS_MR || rise->kind == GROWTH_OF_RECEIVES;

	return rise->rises >= MIN_RISES && span >= MIN_SPAN_NS &&
	       elapsed(rise->start_level, level_of(process, growth)) >=
		       (is_buffer ? MIN_BUFFERS : MIN_OBJECTS) &&
	       (span >= part || elapsed(rise->peak_time, process->liveness.seen) < span);
}

static void report(struct findings *findings, const struct growth *growth,
		   struct suspects *suspects)
{
	const struct record_layer *objects = &suspects->worst.process->resources.objects;
	const struct site *site = growth->stack ? growth->stack->site : NULL;
	unsigned int kind = growth->rise.kind;
	struct phrase what = { "" }, ended = { "" }, where = { "" };
	struct finding *finding;

	if (kind == GROWTH_OF_RECEIVES)
		phrase_append(&what, "posted receives");
	else if (kind == FISCOPE_CLASS_MR)
		phrase_append(&what, "registrations");
	else
		phrase_append(&what, "open %s objects", fiscope_class_name(kind));
	if (kind == FISCOPE_CLASS_MR)
		phrase_append(&ended, ", with %s", format_bytes(objects->registered_bytes).text);
	if (kind != GROWTH_OF_RECEIVES && !objects->closed[kind])
		phrase_append(&ended, ", and none was closed");
	if (site)
		phrase_append(&where, " One came from %s.", site->text);
	finding = finding_add(findings, "growth", "%s: %s grew to %s over %s%s.%s",
			      phrase_suspects(suspects).text, what.text,
			      format_count(suspects->worst.measure).text,
			      format_ns(growth->rise.peak_time - growth->rise.start).text,
			      ended.text, where.text);
	finding_advise(finding,
		       kind == GROWTH_OF_RECEIVES ?
			       "Nothing matches them: check their tags and sources, or cancel "
			       "those that are not needed." :
			       "Close each with fi_close() once it is no longer used.");
	finding_take_suspects(finding, suspects);
}

void find_growth(const struct job *job, struct findings *findings)
{
	for (unsigned int kind = 0; kind <= GROWTH_OF_RECEIVES; kind++) {
		struct suspects suspects = { 0 };
		const struct growth *worst = NULL;

		for (size_t i = 0; i < job->process_count; i++) {
			const struct process *process = &job->processes[i];

			for (size_t j = 0; j < process->resources.growth_count; j++) {
				const struct growth *growth = &process->resources.growths[j];

				if (growth->rise.kind == kind && is_leak(process, growth) &&
				    suspects_add(&suspects, process, level_of(process, growth)))
					worst = growth;
			}
		}
		if (worst)
			report(findings, worst, &suspects);
	}
}

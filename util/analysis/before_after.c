/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/before_after.h"

#include <math.h>
#include <stdlib.h>

#include "util/analysis/computing_paths.h"
#include "util/model/profile_parts.h"

/*
 * A link counts as slowed if waits for its messages make up this part of the extra time. The part
 * is small, since a slow link also delays collectives, whose waits name no link.
 */
#define LINK_PART 0.25
#define MIN_PART_WITHIN 0.7
#define MIN_SAMPLES 20

static double overlap(struct span a, struct span b)
{
	return (double)elapsed(max_u64(a.start, b.start), min_u64(a.end, b.end));
}

static double time_within(const struct spans *periods, struct span span)
{
	double ns = 0;

	for (size_t i = 0; i < periods->count; i++)
		ns += overlap(periods->list[i], span);
	return ns;
}

static struct usage usage_in(const struct progress *progress, const struct spans *periods)
{
	double ns = 0, inside = 0, span = 0, running = 0, waiting = 0;

	for (size_t i = 1; i < progress->mark_count; i++) {
		const struct record_mark *from = &progress->marks[i - 1], *to = from + 1;
		double within = time_within(periods, (struct span){ from->time, to->time });
		double part = within / (double)(to->time - from->time);

		/*
		 * Skip two marks (snapshots of the totals) if much of the time between them is
		 * outside the periods, since it would blur the difference.
		 */
		if (part < MIN_PART_WITHIN)
			continue;
		ns += within;
		inside += part * (double)(to->inside_ns - from->inside_ns);
		/* The kernel's first counts include the time before MPI_Init ended. */
		if (!from->cpu_span_ns)
			continue;
		span += part * (double)elapsed(from->cpu_span_ns, to->cpu_span_ns);
		running += part * (double)elapsed(from->cpu_ns, to->cpu_ns);
		waiting += part * (double)elapsed(from->cpu_wait_ns, to->cpu_wait_ns);
	}
	return (struct usage){ .outside = ns > 0 ? fmax(1 - inside / ns, 0) : NAN,
			       .blocked = span > 0 ? fmax(1 - (running + waiting) / span, 0) : NAN,
			       .running = span > 0 ? running / span : NAN,
			       .cpu_wait = span > 0 ? fmin(waiting / span, 1) : NAN };
}

/* Turns two shares of the time into the part of the job's extra time that their change makes up. */
static double growth(const struct comparison *comparison, double before, double after)
{
	double part = (after * comparison->factor - before) / (comparison->factor - 1);

	return isnan(part) ? 0 : part;
}

struct harm harm_of(const struct comparison *comparison, const struct process *process)
{
	struct usage before = usage_in(&process->progress, &comparison->drop.before.periods);
	struct usage after = usage_in(&process->progress, &comparison->drop.after.periods);
	double outside = growth(comparison, before.outside, after.outside);
	/* Ranks that spin for longer crowd each other, so a rank must also have lost CPU time. */
	double starved =
		growth(comparison, 0,
		       fmin(after.cpu_wait - before.cpu_wait, before.running - after.running));
	struct harm harm = { fmax(outside, starved), outside, COMPUTES_LONGER, before, after };

	if (starved >= MAIN_PART * harm.share)
		harm.fault = LACKS_CPU;
	else if (growth(comparison, before.blocked, after.blocked) >= MAIN_PART * harm.share)
		harm.fault = IS_BLOCKED;
	return harm;
}

static void add_samples(struct sample_difference *difference, const struct process *process,
			const struct rate_sample *side, double sign)
{
	uint64_t origin = process->profile.start_up_end;

	PLACED_SAMPLE_EACH(placed, &process->computing)
	{
		uint64_t time = elapsed(origin, placed.span.start);

		if (time_within(&side->periods, (struct span){ time, time + 1 }) > 0)
			*PUSH(difference->samples, difference->count) = (struct signed_sample){
				placed.sample,
				sign * (double)process->computing.sample_ns / side->calls
			};
	}
}

bool find_slower_code(const struct comparison *comparison, const struct process *process,
		      struct explanation *code)
{
	struct sample_difference difference = { 0 };
	struct explanation *explanations = NULL;
	size_t count = 0, after;

	add_samples(&difference, process, &comparison->drop.after, 1);
	after = difference.count;
	add_samples(&difference, process, &comparison->drop.before, -1);
	if (min_u64(after, difference.count - after) >= MIN_SAMPLES)
		explanations = sample_difference_explain(comparison->job, &difference, &count);
	*code = (struct explanation){ 0 };
	for (size_t i = 0; i < count; i++)
		if (explanations[i].share > MAIN_PART)
			*code = explanations[i];
	free(explanations);
	free(difference.samples);
	return code->frame || code->before;
}

/* Returns the time that a sample represents, counted from the end of MPI_Init. */
static struct span slot_of(const struct thread *thread, size_t index)
{
	return (struct span){ elapsed(thread->start, slot_start(thread, index)),
			      elapsed(thread->start, slot_start(thread, index + 1)) };
}

static void add_link_waits(const struct comparison *comparison, const struct process *process,
			   struct map *links)
{
	const struct thread *thread = process->profile.counted;
	const struct rate_drop *drop = &comparison->drop;

	for (size_t i = 0; thread && thread->is_exact && i < thread->sample_count; i++) {
		const struct sample *sample = &thread->samples[i];
		struct span slot = slot_of(thread, i);
		struct link_wait *link;

		if (sample->state != SAMPLE_AWAITING_RECEIVE || sample->rank == NO_RANK ||
		    sample->explanation == PEER_LATE)
			continue;
		link = map_intern(links, rank_pair(sample->rank, process->rank), sizeof(*link));
		link->from = sample->rank;
		link->to = process->rank;
		link->before += time_within(&drop->before.periods, slot) / drop->before.ns;
		link->after += time_within(&drop->after.periods, slot) / drop->after.ns;
		link->share = growth(comparison, link->before, link->after);
	}
}

size_t find_slowed_links(const struct comparison *comparison,
			 struct link_wait found[MAX_LINKS_NAMED])
{
	struct map links = { 0 }, by_receiver = { 0 };
	const struct link_wait *link;
	size_t count = 0;

	for (size_t i = 0; i < comparison->job->process_count; i++)
		add_link_waits(comparison, &comparison->job->processes[i], &links);
	for (size_t at = 0; (link = map_next(&links, &at));) {
		const struct link_wait *worst = map_get(&by_receiver, (uint64_t)link->to);

		if (link->share >= LINK_PART && (!worst || link->share > worst->share))
			must_put(&by_receiver, (uint64_t)link->to, link);
	}
	for (size_t at = 0; (link = map_next(&by_receiver, &at));) {
		const struct link_wait *upstream = map_get(&by_receiver, (uint64_t)link->from);

		if (upstream && (upstream->from != link->to || link->from > link->to))
			continue;
		if (count < MAX_LINKS_NAMED)
			found[count] = *link;
		count++;
	}
	map_free(&by_receiver);
	map_free_values(&links);
	return count;
}

double growth_of_late_waits(const struct comparison *comparison)
{
	const struct rate_drop *drop = &comparison->drop;
	const struct job *job = comparison->job;
	double before = 0, after = 0;

	for (size_t process = 0; process < job->process_count; process++) {
		const struct thread *thread = job->processes[process].profile.counted;

		for (size_t i = 0; thread && i < thread->sample_count; i++) {
			if (thread->samples[i].explanation != PEER_LATE)
				continue;
			before += time_within(&drop->before.periods, slot_of(thread, i));
			after += time_within(&drop->after.periods, slot_of(thread, i));
		}
	}
	return growth(comparison, before / drop->before.ns, after / drop->after.ns) /
	       (double)job->process_count;
}

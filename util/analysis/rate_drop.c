/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The run is cut into intervals of time, and those with the same mix of MPI calls form a phase. A
 * phase has slowed if one cut divides it into fast and then slow intervals. Nothing tells how long
 * a program's step is, so the search is repeated with longer and longer intervals.
 */

#include "util/analysis/rate_drop.h"

#include <math.h>
#include <stdlib.h>

#define SHORTEST_INTERVAL_NS (80 * NS_PER_MS)
#define MIN_INTERVALS 4 /* Each side of the cut needs this many. */
#define MIN_SLOWDOWN 1.2
/* The fast side must last this long, and for one part in this many of the run. */
#define MIN_BEFORE_NS NS_PER_S
#define MIN_BEFORE_ONE_IN 100
/* The slow side has limits of the same form, but ENOUGH_AFTER_NS suffices however long the run. */
#define MIN_AFTER_NS (1200 * NS_PER_MS)
#define MIN_AFTER_ONE_IN 8
#define ENOUGH_AFTER_NS (10 * NS_PER_S)
/*
 * Intervals of one phase may differ this much in their mix of call sites and message sizes, since
 * their bounds fall within the program's steps.
 */
#define INTERVAL_TOLERANCE 0.15
/* The totals of the two sides must agree more closely. */
#define TOTAL_TOLERANCE 0.05
/* An interval that is this much slower than the median holds a pause, such as a checkpoint. */
#define OUTLIER_FACTOR 2

struct work {
	double calls;
	double bytes;
	double nominal_ns;
	double site_mix[SITE_MIX_TERMS];
};

struct interval {
	struct span span;
	struct work work;
	double cost; /* This is the time for each call. */
	bool has_phase;
};

struct intervals {
	struct interval *list;
	size_t count;
};

static double length_of(const struct interval *interval)
{
	return (double)(interval->span.end - interval->span.start);
}

static struct interval between(const struct record_mark *from, const struct record_mark *to)
{
	struct interval interval = { .span = { from->time, to->time },
				     .work = { .calls = (double)(to->calls - from->calls),
					       .bytes = (double)(to->bytes - from->bytes) } };

	interval.work.nominal_ns = (double)elapsed(from->nominal_ns, to->nominal_ns);
	for (size_t term = 0; term < SITE_MIX_TERMS; term++)
		interval.work.site_mix[term] =
			(double)to->site_mix[term] - (double)from->site_mix[term];
	interval.cost = length_of(&interval) / interval.work.calls;
	return interval;
}

static struct intervals cut_run(const struct progress *progress, uint64_t length)
{
	const struct record_mark *from = progress->marks, *end = from + progress->mark_count;
	struct intervals run = { 0 };

	for (const struct record_mark *to = from; to < end; to++) {
		if (to->time - from->time < length || to->calls == from->calls)
			continue;
		*PUSH(run.list, run.count) = between(from, to);
		from = to;
	}
	return run;
}

static bool is_same_work(const struct work *a, const struct work *b, double tolerance)
{
	double size_a = a->bytes / a->calls, size_b = b->bytes / b->calls, squares = 0;

	for (size_t term = 0; term < SITE_MIX_TERMS; term++)
		squares += pow(a->site_mix[term] / a->calls - b->site_mix[term] / b->calls, 2);
	return sqrt(squares / SITE_MIX_TERMS) <= tolerance * SITE_MIX_WEIGHT_MAX &&
	       fabs(size_a - size_b) <= tolerance * (size_a + size_b);
}

/* Takes the intervals that are like the seed, and that no other phase has taken. */
static struct intervals take_phase(struct intervals run, const struct interval *seed)
{
	struct intervals phase = { 0 };

	for (struct interval *interval = run.list; interval < run.list + run.count; interval++) {
		if (interval->has_phase ||
		    !is_same_work(&interval->work, &seed->work, INTERVAL_TOLERANCE))
			continue;
		interval->has_phase = true;
		*PUSH(phase.list, phase.count) = *interval;
	}
	return phase;
}

/* The median of three neighbours removes a lone pause, and does not move a lasting change. */
static double smooth_cost(struct intervals phase, size_t index)
{
	const struct interval *middle = &phase.list[min_u64(max_u64(index, 1), phase.count - 2)];
	double a = middle[-1].cost, b = middle->cost, c = middle[1].cost;

	return fmax(fmin(a, b), fmin(fmax(a, b), c));
}

/* Returns the index at which a rising step function best fits the logarithm of the cost, or 0. */
static size_t best_cut(struct intervals phase)
{
	double total = 0, sum = 0, best = 0;
	size_t cut = 0;

	for (size_t i = 0; i < phase.count; i++)
		total += log(smooth_cost(phase, i));
	for (size_t i = 1; i < phase.count; i++) {
		double before = (double)i, after = (double)(phase.count - i), fit;

		sum += log(smooth_cost(phase, i - 1));
		fit = ((total - sum) / after - sum / before) * sqrt(before * after);
		if (fit > best) {
			best = fit;
			cut = i;
		}
	}
	return cut;
}

static int by_value(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

/* This describes the intervals on one side of the cut. */
struct side {
	struct intervals intervals;
	struct work work;
	double ns;
	double lower_quartile, median, upper_quartile;
};

static struct side side_of(struct interval *list, size_t count)
{
	double *costs = must_calloc(count, sizeof(*costs));
	struct side side = { .intervals = { list, count } };

	for (size_t i = 0; i < count; i++) {
		costs[i] = list[i].cost;
		side.ns += length_of(&list[i]);
		side.work.calls += list[i].work.calls;
		side.work.bytes += list[i].work.bytes;
		for (size_t term = 0; term < SITE_MIX_TERMS; term++)
			side.work.site_mix[term] += list[i].work.site_mix[term];
	}
	qsort(costs, count, sizeof(*costs), by_value);
	side.lower_quartile = costs[count / 4];
	side.median = costs[count / 2];
	side.upper_quartile = costs[count - 1 - count / 4];
	free(costs);
	return side;
}

/*
 * Returns whether the side's intervals cover half of the time that they span. If not, they are only
 * a part of each program step, and are left to a search with longer intervals.
 */
static bool fills_its_time(const struct side *side)
{
	const struct interval *list = side->intervals.list;

	return side->ns >=
	       (double)(list[side->intervals.count - 1].span.end - list->span.start) / 2;
}

/* Returns the most calls in a run of slow intervals. */
static double longest_slow_run(struct intervals intervals, double threshold)
{
	double calls = 0, longest = 0;

	for (size_t i = 0; i < intervals.count; i++) {
		calls = smooth_cost(intervals, i) > threshold ?
				calls + intervals.list[i].work.calls :
				0;
		longest = fmax(longest, calls);
	}
	return longest;
}

/* A program that alternates between fast and slow periods has not slowed down. */
static bool is_lasting(const struct side *before, const struct side *after, uint64_t run_ns)
{
	double threshold = sqrt(before->median * after->median);

	return before->ns >= (double)max_u64(MIN_BEFORE_NS, run_ns / MIN_BEFORE_ONE_IN) &&
	       after->ns >= (double)max_u64(MIN_AFTER_NS,
					    min_u64(run_ns / MIN_AFTER_ONE_IN, ENOUGH_AFTER_NS)) &&
	       before->upper_quartile < threshold && after->lower_quartile > threshold &&
	       smooth_cost(after->intervals, after->intervals.count - 1) > threshold &&
	       after->work.calls > 2 * longest_slow_run(before->intervals, threshold);
}

static struct rate_sample typical_of(const struct side *side)
{
	struct rate_sample sample = { 0 };
	struct spans *periods = &sample.periods;

	for (size_t i = 0; i < side->intervals.count; i++) {
		const struct interval *interval = &side->intervals.list[i];

		if (fabs(log(interval->cost / side->median)) > log(OUTLIER_FACTOR))
			continue;
		if (!periods->count ||
		    periods->list[periods->count - 1].end != interval->span.start)
			PUSH(periods->list, periods->count)->start = interval->span.start;
		periods->list[periods->count - 1].end = interval->span.end;
		sample.ns += length_of(interval);
		sample.calls += interval->work.calls;
		sample.nominal_ns += interval->work.nominal_ns;
	}
	return sample;
}

/* An interval beside the cut may hold some calls at each rate. Returns the time of the fast ones. */
static double fast_part(const struct interval *interval, double fast, double slow)
{
	return fmin(fast * interval->work.calls *
			    fmin(fmax((slow - interval->cost) / (slow - fast), 0), 1),
		    length_of(interval));
}

static uint64_t time_of_drop(const struct interval *first_slow, double fast, double slow)
{
	const struct interval *last_fast = first_slow - 1;
	double slow_ns = last_fast->cost < slow ?
				 length_of(last_fast) - fast_part(last_fast, fast, slow) :
				 0;

	return (uint64_t)((double)first_slow->span.start + fast_part(first_slow, fast, slow) -
			  slow_ns);
}

/*
 * Calls also come less often if a solver needs fewer quick iterations, which barely changes the mix
 * of sites. The nominal time (see struct record_mark) of each call then rises as much as its real
 * time.
 */
static bool is_really_slower(const struct rate_sample *before, const struct rate_sample *after)
{
	double factor = ns_per_call(after) / ns_per_call(before);

	return factor >= MIN_SLOWDOWN &&
	       after->ns * before->nominal_ns >= sqrt(factor) * before->ns * after->nominal_ns;
}

static bool phase_slows(struct rate_drop *drop, struct intervals phase, uint64_t run_ns)
{
	size_t cut = phase.count >= 2 * (size_t)MIN_INTERVALS ? best_cut(phase) : 0;
	struct side before, after;

	if (cut < MIN_INTERVALS || phase.count - cut < MIN_INTERVALS)
		return false;
	before = side_of(phase.list, cut);
	after = side_of(phase.list + cut, phase.count - cut);
	if (after.median < MIN_SLOWDOWN * before.median || !is_lasting(&before, &after, run_ns) ||
	    !fills_its_time(&before) || !fills_its_time(&after) ||
	    !is_same_work(&before.work, &after.work, TOTAL_TOLERANCE))
		return false;
	*drop = (struct rate_drop){
		.time = time_of_drop(&phase.list[cut], before.median, after.median),
		.continues = (double)elapsed(phase.list[phase.count - 1].span.end, run_ns) <=
			     after.ns / 4,
		.before = typical_of(&before),
		.after = typical_of(&after),
	};
	if (!is_really_slower(&drop->before, &drop->after)) {
		rate_drop_free(drop);
		return false;
	}
	drop->lost_ns = (uint64_t)fmin((ns_per_call(&drop->after) - ns_per_call(&drop->before)) *
					       after.work.calls,
				       after.ns);
	return true;
}

bool rate_drop_find(struct rate_drop *drop, const struct progress *progress)
{
	uint64_t run_ns = progress->mark_count ? progress->marks[progress->mark_count - 1].time : 0;
	bool is_found = false;

	for (uint64_t length = SHORTEST_INTERVAL_NS;
	     !is_found && length <= run_ns / MIN_INTERVALS / 2; length *= 2) {
		struct intervals run = cut_run(progress, length);

		for (size_t seed = run.count; !is_found && seed--;) {
			struct intervals phase = { 0 };

			if (!run.list[seed].has_phase)
				phase = take_phase(run, &run.list[seed]);
			is_found = phase_slows(drop, phase, run_ns);
			free(phase.list);
		}
		free(run.list);
	}
	return is_found;
}

void rate_drop_free(struct rate_drop *drop)
{
	free(drop->before.periods.list);
	free(drop->after.periods.list);
}

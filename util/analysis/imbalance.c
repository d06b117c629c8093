/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/imbalance.h"

#include <math.h>
#include <stdlib.h>

#include "util/analysis/undriven.h"

/* An excess below this share of the run is left out. */
#define MIN_SHARE 0.003
/* A rank with this part of the largest excess is late as well. */
#define ALSO_LATE 0.6
/* The late rank changes if the visits show so much more excess than the totals, and this share. */
#define TURNS_FACTOR 1.25
#define TURNS_SHARE 0.02

enum group { COMMON, OWN_ROLE, GROUP_COUNT };

struct rank_sums {
	double lead_ns; /* The mean rank waited so much longer than this one, where it did. */
	double excess_ns[GROUP_COUNT];
	double deficit_ns[GROUP_COUNT]; /* The others spent so much longer outside MPI. */
	double displaced_ns; /* Up to so much of its work may only lie in another interval. */
};

struct search {
	const struct job *job;
	size_t count;
	double run_ns;
	double *outside; /* These two hold each rank's times in the interval at hand. */
	double *inside;
	struct rank_sums *ranks;
	double waiting_ns; /* The steps show that the other ranks waited so long for the last one. */
	struct imbalance found;
};

static enum group group_of(const struct interval *interval)
{
	return interval ? COMMON : OWN_ROLE;
}

static int ascending(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

/* The lower median lets half of the ranks be late. */
static double median_of(const double *values, size_t count)
{
	double *sorted = memcpy(must_calloc(count, sizeof(double)), values, count * sizeof(double));
	double median;

	qsort(sorted, count, sizeof(double), ascending);
	median = sorted[(count - 1) / 2];
	free(sorted);
	return median;
}

static double sum_of(const double *values, size_t count)
{
	double sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += values[i];
	return sum;
}

/* Lists the ranks whose values are more than the threshold, with the largest first. */
static void add_excess(struct search *search, struct excess excess, const double *values,
		       double threshold)
{
	for (size_t place = 0; place < search->count; place++) {
		size_t *added;

		if (values[place] <= threshold)
			continue;
		added = PUSH(excess.places, excess.count);
		*added = place;
		if (values[place] > values[excess.places[0]]) {
			*added = excess.places[0];
			excess.places[0] = place;
		}
	}
	if (!excess.count)
		return;
	excess.outside_ns = search->outside[excess.places[0]];
	*PUSH(search->found.excesses, search->found.count) = excess;
}

static double typical_of(const struct search *search, const struct step *step)
{
	return (step->outside_sum_ns - step->outside_max_ns) / (double)(search->count - 1);
}

/* Fills each rank's part of the excess that the steps show, and the length of a late visit. */
static double charge_steps(const struct search *search, struct excess *excess, double *charges)
{
	double weight = interval_step_weight(search->job, excess->interval);
	double largest = 0, second = 0, weighted_middle = 0, sum = 0;
	size_t owner = 0;

	STEP_EACH(step, search->job, excess->interval)
	{
		double typical = typical_of(search, step), ns = step->outside_max_ns - typical;

		charges[step->slowest] += ns * weight;
		second = fmax(second, fmin(ns, largest));
		owner = ns > largest ? step->slowest : owner;
		largest = fmax(largest, ns);
		weighted_middle += ns * (typical + ns / 2);
		sum += ns;
	}
	/* The largest may be a rare event, so it represents only itself. */
	charges[owner] -= fmax(weight - 1, 0) * (largest - second);
	excess->late_visit_ns = sum > 0 ? weighted_middle / sum : 0;
	return sum_of(charges, search->count);
}

/* Returns whether the late rank changes, in which case the totals tell too little. */
static bool add_turns(struct search *search, struct excess excess)
{
	double *charges = must_calloc(search->count, sizeof(double));
	double *alone = must_calloc(search->count, sizeof(double));
	double all = charge_steps(search, &excess, charges);
	bool changes = all > TURNS_FACTOR * excess.ns + TURNS_SHARE * search->run_ns;
	size_t late_count = 0;

	/* Every rank's total includes its own turns. */
	if (changes)
		search->found.typical_ns +=
			(sum_of(search->outside, search->count) - all) / (double)search->count -
			excess.typical_ns;
	excess.ns = excess.all_turns_ns = all;
	for (size_t place = 0; place < search->count; place++)
		late_count += charges[place] > 0;
	if (changes && late_count > MAX_RANKS_IN_TURN)
		add_excess(search, excess, charges, 0);
	for (size_t place = 0; changes && late_count <= MAX_RANKS_IN_TURN && place < search->count;
	     place++) {
		excess.ns = alone[place] = charges[place];
		add_excess(search, excess, alone, 0);
		alone[place] = 0;
	}
	free(charges);
	free(alone);
	return changes;
}

static void add_leads(struct search *search)
{
	double mean = sum_of(search->inside, search->count) / (double)search->count;

	for (size_t place = 0; place < search->count; place++)
		search->ranks[place].lead_ns += fmax(mean - search->inside[place], 0);
}

static void compare_ranks(struct search *search, const struct interval *interval)
{
	double others = (double)(search->count - 1), sum = sum_of(search->outside, search->count);
	struct excess excess = { interval,
				 .typical_ns = median_of(search->outside, search->count) };

	add_leads(search);
	search->found.typical_ns += excess.typical_ns;
	for (size_t place = 0; place < search->count; place++) {
		double own = search->outside[place];

		excess.ns = fmax(excess.ns, own - excess.typical_ns);
		search->ranks[place].deficit_ns[group_of(interval)] +=
			fmax((sum - own) / others - own, 0);
	}
	if (interval && interval_step_weight(search->job, interval) > 0) {
		search->waiting_ns +=
			(interval->inside_sum_ns -
			 (others + 1) * interval_shortest_stays(search->job, interval)) /
			others;
		if (add_turns(search, excess))
			return;
	}
	if (excess.ns >= MIN_SHARE * search->run_ns)
		add_excess(search, excess, search->outside,
			   excess.typical_ns + ALSO_LATE * excess.ns);
}

/* A rank that waits for an undriven message does its usual work, only later than the others. */
static void find_displacements(struct search *search)
{
	const struct job *job = search->job;
	double sum = sum_of(search->outside, search->count) + sum_of(search->inside, search->count);

	for (size_t place = 0; place < search->count; place++) {
		double own = search->outside[place] + search->inside[place];
		uint64_t undriven = job->undriven->losses[job->intervals->processes[place]].ns;

		search->ranks[place].displaced_ns =
			2 * fabs((sum - own) / (double)(search->count - 1) - own) +
			(double)undriven;
	}
}

static const struct process_profile *profile_at(const struct job *job, size_t place)
{
	return &job->processes[job->intervals->processes[place]].profile;
}

static void compare_intervals(struct search *search)
{
	const struct intervals *intervals = search->job->intervals;
	size_t size = search->count * sizeof(struct interval_time);
	struct interval_time *rest = memcpy(must_calloc(1, size), intervals->totals, size);
	const struct interval *interval;

	for (size_t at = 0; (interval = map_next(&intervals->by_end, &at));) {
		if (!interval_is_common(intervals, interval) || !interval->time_count)
			continue;
		memset(search->outside, 0, search->count * sizeof(double));
		memset(search->inside, 0, search->count * sizeof(double));
		for (const struct interval_time *time = interval->times;
		     time < interval->times + interval->time_count; time++) {
			search->outside[time->place] = time->outside_ns;
			search->inside[time->place] = time->inside_ns;
			rest[time->place].outside_ns -= time->outside_ns;
			rest[time->place].inside_ns -= time->inside_ns;
		}
		compare_ranks(search, interval);
	}
	for (size_t place = 0; place < search->count; place++) {
		search->outside[place] = fmax(rest[place].outside_ns, 0);
		search->inside[place] = rest[place].inside_ns;
	}
	compare_ranks(search, NULL);
	find_displacements(search);
	/* A rank that is done early waits for the others in MPI_Finalize. */
	for (size_t place = 0; place < search->count; place++) {
		const struct process_profile *profile = profile_at(search->job, place);

		search->inside[place] = search->run_ns - (double)(profile->to - profile->from);
	}
	if (!intervals->is_unfinished)
		add_leads(search);
	free(rest);
}

static double fraction(double part, double whole)
{
	return whole > 0 ? fmin(fmax(part / whole, 0), 1) : 0;
}

/*
 * Where ranks call MPI from different lines, the same work may end a common interval on some ranks
 * and one of their own role on the others. Then the two groups of intervals differ in length too.
 */
static double net_excess(const struct rank_sums *rank, enum group group)
{
	return fmax(rank->excess_ns[group] - fmin(rank->deficit_ns[!group], rank->displaced_ns), 0);
}

/* Returns the sum of what is left of the excesses of ranks that are always late. */
static double limit_to_leads(struct search *search)
{
	struct excess *first = search->found.excesses,
		      *end = first ? first + search->found.count : NULL;
	double sum = 0;

	for (struct excess *excess = first; excess < end; excess++)
		if (!excess->all_turns_ns)
			search->ranks[excess->places[0]].excess_ns[group_of(excess->interval)] +=
				excess->ns;
	for (struct excess *excess = first; excess < end; excess++) {
		const struct rank_sums *rank = &search->ranks[excess->places[0]];
		enum group group = group_of(excess->interval);
		/* The mean includes the late ranks, which did not wait. */
		double waited = rank->lead_ns * (double)search->count /
				(double)(search->count - excess->count);

		if (excess->all_turns_ns)
			continue;
		excess->ns *=
			fraction(net_excess(rank, group), rank->excess_ns[group]) *
			fraction(waited, net_excess(rank, COMMON) + net_excess(rank, OWN_ROLE));
		sum += excess->ns;
	}
	return sum;
}

static void limit_to_waiting(struct search *search)
{
	struct excess *first = search->found.excesses,
		      *end = first ? first + search->found.count : NULL;
	double always = limit_to_leads(search), turns = 0, turns_part, part;

	for (const struct excess *excess = first; excess < end; excess++)
		turns += excess->all_turns_ns ? excess->ns : 0;
	turns_part = fraction(search->waiting_ns - always, turns);
	/* The excesses of different ranks may overlap in time. */
	part = fraction(search->run_ns - search->found.typical_ns, always + turns * turns_part);
	for (struct excess *excess = first; excess < end; excess++) {
		excess->ns *= excess->all_turns_ns ? turns_part * part : part;
		excess->all_turns_ns *= turns_part * part;
	}
}

struct imbalance imbalance_find(const struct job *job)
{
	struct search search = { .job = job, .count = job->intervals->count };

	if (search.count < 2)
		return search.found;
	search.outside = must_calloc(search.count, sizeof(double));
	search.inside = must_calloc(search.count, sizeof(double));
	search.ranks = must_calloc(search.count, sizeof(*search.ranks));
	for (size_t place = 0; place < search.count; place++)
		search.run_ns = fmax(search.run_ns, (double)(profile_at(job, place)->to -
							     profile_at(job, place)->from));
	compare_intervals(&search);
	limit_to_waiting(&search);
	search.found.run_ns = search.run_ns;
	search.found.typical_ns = search.run_ns * fraction(search.found.typical_ns, search.run_ns);
	free(search.outside);
	free(search.inside);
	free(search.ranks);
	return search.found;
}

void imbalance_free(struct imbalance *imbalance)
{
	for (size_t i = 0; i < imbalance->count; i++)
		free(imbalance->excesses[i].places);
	free(imbalance->excesses);
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/imbalance.h"

#include <math.h>
#include <stdlib.h>

#include "util/analysis/turns.h"
#include "util/analysis/undriven.h"

/*
 * imbalance.h defines an excess, turns.h turns, and intervals.h an interval, a visit, a step and a
 * role.
 */

/* An excess below this share of the run is left out. */
#define MIN_SHARE 0.003
/* A rank with this part of the largest excess is late as well. */
#define ALSO_LATE 0.3
/*
 * Ranks take turns at being late if the steps show more excess than the totals do, by TURNS_PART of
 * the totals' excess plus TURNS_SHARE of the run.
 */
#define TURNS_PART 0.25
#define TURNS_SHARE 0.02
/* A rank whose turns cost this part of all turns has an excess of its own. */
#define OWN_TURNS 0.1
#define MIN_WAITED_PART 0.8
/* An excess of which the others wait for less than this part is mostly work that they do elsewhere. */
#define MAX_PART_IF_DISPLACED 0.6
/* Most of the ranks count as late only if balancing would save this share of the run. */
#define MIN_SHARE_OF_MAJORITY 0.035
/* A rank with less than this part of the median work in its own role has another job, as a master. */
#define MIN_PART_OF_A_PEER 0.25

/*
 * An excess is in an interval that all ranks pass (COMMON), in the sum of a rank's other intervals
 * (OWN_ROLE), or in one of those other intervals (WITHIN_ROLE).
 */
enum group { COMMON, OWN_ROLE, WITHIN_ROLE, GROUP_COUNT };

struct rank_sums {
	double lead_ns; /* This sums by how much the rank waited less than the mean rank. */
	double excess_ns[GROUP_COUNT];
	double deficit_ns[GROUP_COUNT]; /* The others spent this much longer outside MPI. */
	double displaced_ns; /* This much of its excess may be work that others do elsewhere. */
	/* These are the totals of the intervals that are not common: */
	double outside_ns;
	double inside_ns;
	double charged_ns; /* This part of the time outside is an excess within its role. */
	double transfer_ns; /* This part of the time inside is known to be no waiting. */
};

/* This is one rank's time in the interval at hand. */
struct time {
	size_t place;
	double outside_ns;
	double inside_ns;
};

struct search {
	const struct job *job;
	size_t count;
	struct time *times;
	size_t time_count;
	struct rank_sums *ranks;
	double typical_ns; /* This is the sum of the typical rank's time outside MPI in each interval. */
	double transfer_ns; /* Even the last rank to arrive spent this long in MPI. */
	double waiting_ns; /* The steps show that the other ranks waited this long for the last one. */
	struct imbalance found;
};

static enum group group_of(const struct search *search, const struct interval *interval)
{
	return !interval					    ? OWN_ROLE :
	       interval_is_common(search->job->intervals, interval) ? COMMON :
								      WITHIN_ROLE;
}

static double fraction(double part, double whole)
{
	return whole > 0 ? fmin(fmax(part / whole, 0), 1) : 0;
}

static int longest_outside_first(const void *left, const void *right)
{
	const struct time *a = left, *b = right;

	return a->outside_ns != b->outside_ns ? (a->outside_ns < b->outside_ns ? 1 : -1) :
						compare_u64(a->place, b->place);
}

static struct time mean_of(const struct time *times, size_t count)
{
	struct time mean = { 0 };

	for (size_t i = 0; i < count; i++) {
		mean.outside_ns += times[i].outside_ns / (double)count;
		mean.inside_ns += times[i].inside_ns / (double)count;
	}
	return mean;
}

/* Returns whether the sorted times from early on are of ranks whose whole work is about ns less. */
static bool have_less_in_all(const struct search *search, size_t early, double ns)
{
	const struct interval_time *totals = search->job->intervals->totals;
	double less = 0;

	for (size_t i = 0; i < search->time_count; i++)
		less += totals[search->times[i].place].outside_ns /
			(i < early ? (double)early : -(double)(search->time_count - early));
	return less >= MIN_WAITED_PART * ns;
}

/*
 * Returns the index of the typical rank in the sorted times. The lower median lets half of the
 * ranks be late. If most of the imbalance comes from ranks that are early and wait, the typical
 * rank is the median of those, and the majority is late.
 */
static size_t typical_index(const struct search *search, const struct interval *interval)
{
	const struct time *times = search->times;
	size_t count = search->time_count, median = count / 2, early = median;
	double mean = mean_of(times, count).outside_ns, middle = times[median].outside_ns;
	struct time late, others;

	if (middle - mean <= times->outside_ns - middle ||
	    times->outside_ns - mean < MIN_SHARE_OF_MAJORITY * search->found.run_ns)
		return median;
	while (early + 1 < count && times[early].outside_ns >= mean)
		early++;
	late = mean_of(times, early);
	others = mean_of(times + early, count - early);
	if (!interval && others.outside_ns < MIN_PART_OF_A_PEER * middle)
		return median;
	if (others.inside_ns - late.inside_ns <
		    MIN_WAITED_PART * (late.outside_ns - others.outside_ns) &&
	    !have_less_in_all(search, early, late.outside_ns - others.outside_ns))
		return median;
	return early + (count - early) / 2;
}

/*
 * Sorts search->times and finds the late ranks. The saving is at most the lead over the slowest
 * rank that is not late.
 */
static struct excess excess_in(struct search *search, const struct interval *interval)
{
	struct time *times = search->times;
	struct excess excess = { .interval = interval };
	double largest;

	qsort(times, search->time_count, sizeof(*times), longest_outside_first);
	excess.typical_ns = times[typical_index(search, interval)].outside_ns;
	largest = times[0].outside_ns - excess.typical_ns;
	while (times[excess.count].outside_ns - excess.typical_ns > ALSO_LATE * largest)
		excess.count++;
	excess.ns = times[0].outside_ns - times[excess.count].outside_ns;
	if (excess.count)
		excess.balancing =
			(times[0].outside_ns - mean_of(times, search->time_count).outside_ns) /
			excess.ns;
	return excess;
}

static void add_excess(struct search *search, struct excess excess)
{
	if (excess.ns <= MIN_SHARE * search->found.run_ns)
		return;
	excess.ranks = must_calloc(excess.count, sizeof(*excess.ranks));
	for (size_t i = 0; i < excess.count; i++)
		excess.ranks[i] =
			(struct late_rank){ search->times[i].place,
					    search->times[i].outside_ns - excess.typical_ns };
	search->ranks[excess.ranks[0].place].excess_ns[group_of(search, excess.interval)] +=
		excess.ns;
	*PUSH(search->found.excesses, search->found.count) = excess;
}

static int latest_first(const void *left, const void *right)
{
	const struct late_rank *a = left, *b = right;

	return a->ns != b->ns ? (a->ns < b->ns ? 1 : -1) : compare_u64(a->place, b->place);
}

/*
 * Adds an excess for each rank whose turns are costly. The remaining cost, as when several ranks
 * are late in one step, is one excess that they all share.
 */
static void add_turns(struct search *search, const struct interval *interval,
		      const struct team *team, const struct turns *turns)
{
	struct excess rest = { interval, .ns = turns->ns, .all_turns_ns = turns->ns,
			       .balancing = 1 - 1 / (double)team->rank_count,
			       .late_visit_ns = turns->late_visit_ns };

	for (const struct turn *turn = turns->slowest; turn < turns->slowest + turns->count;
	     turn++) {
		struct excess own = rest;

		*PUSH(rest.ranks, rest.count) = (struct late_rank){ turn->place, turn->ns };
		if (turn->ns < OWN_TURNS * turns->ns)
			continue;
		own.ranks = NULL;
		own.count = 0;
		own.ns = turn->ns;
		rest.ns -= turn->ns;
		*PUSH(own.ranks, own.count) = rest.ranks[rest.count - 1];
		*PUSH(search->found.excesses, search->found.count) = own;
	}
	if (rest.ranks)
		qsort(rest.ranks, rest.count, sizeof(*rest.ranks), latest_first);
	rest.ns = fmax(rest.ns, 0);
	*PUSH(search->found.excesses, search->found.count) = rest;
}

/* Returns the part of the ranks that are not late in a step, and so wait. */
static double waiting_part(const struct turns *turns, double count)
{
	return turns->ns > 0 ? fmax(turns->above_mean_ns / turns->ns, 0.5) : 1 - 1 / count;
}

struct turn_sums {
	double mean_ns; /* The turns add this much to the mean rank's total. */
	double beyond_totals_ns;
	bool is_of_all; /* All the interval's ranks take turns. */
};

static struct turn_sums compare_steps(struct search *search, const struct interval *interval)
{
	struct turn_sums sums = { 0 };
	struct turns turns;

	TEAM_EACH (team, interval) {
		double count = (double)team->rank_count;

		if (!turns_find(&turns, team))
			continue;
		search->waiting_ns += (team->inside_sum_ns / count - team_shortest_stays(team)) /
				      waiting_part(&turns, count);
		if (team->rank_count == search->count && interval_is_symmetric(interval))
			search->transfer_ns += team_shortest_stays(team);
		if (team->rank_count == interval->rank_count)
			sums.beyond_totals_ns = fmax(turns.beyond_totals_ns, 0);
		if (turns.beyond_totals_ns <=
		    TURNS_PART * (team->outside_max_ns - team->outside_sum_ns / count) +
			    TURNS_SHARE * search->found.run_ns)
			continue;
		add_turns(search, interval, team, &turns);
		sums.mean_ns +=
			(turns.ns - turns.above_mean_ns) * count / (double)interval->rank_count;
		sums.is_of_all = team->rank_count == interval->rank_count;
	}
	return sums;
}

static void add_leads(struct search *search)
{
	double mean = mean_of(search->times, search->count).inside_ns;

	for (const struct time *time = search->times; time < search->times + search->count; time++)
		search->ranks[time->place].lead_ns += fmax(mean - time->inside_ns, 0);
}

static bool waits_for_all_ranks(const struct search *search, const struct interval *interval)
{
	return interval && interval_waits_for_all(search->job->intervals, interval);
}

/*
 * Limits a rank's excess to its lead over the second slowest rank of each step. Among many ranks
 * with some jitter, another is always nearly as late.
 */
static void limit_to_runner_up(const struct search *search, struct excess *excess)
{
	double ns = search->times[0].outside_ns - excess->typical_ns;
	double limit =
		ns * turns_unhidden_part(excess->interval->teams, search->times[0].place, ns);

	if (limit >= excess->ns)
		return;
	excess->balancing = fmin(excess->balancing, 1);
	excess->ns = limit;
}

static void compare_all_ranks(struct search *search, const struct interval *interval)
{
	struct turn_sums turns =
		interval ? compare_steps(search, interval) : (struct turn_sums){ 0 };
	struct excess excess = excess_in(search, interval);
	double count = (double)search->count,
	       mean = mean_of(search->times, search->count).outside_ns;

	add_leads(search);
	for (const struct time *time = search->times; time < search->times + search->count; time++)
		search->ranks[time->place].deficit_ns[group_of(search, interval)] +=
			fmax(fmax(mean - time->outside_ns, 0) * count / (count - 1),
			     excess.typical_ns - time->outside_ns);
	search->typical_ns += (turns.is_of_all ? mean : excess.typical_ns) - turns.mean_ns;
	/* Only a call that waits for all ranks is sure to wait for the slowest. */
	search->found.path_ns += waits_for_all_ranks(search, interval) ?
					 search->times[0].outside_ns + turns.beyond_totals_ns :
					 search->times[search->count - 1].outside_ns;
	if (turns.is_of_all)
		return;
	if (excess.count == 1 && waits_for_all_ranks(search, interval))
		limit_to_runner_up(search, &excess);
	add_excess(search, excess);
}

static void compare_common(struct search *search, const struct interval *interval)
{
	search->time_count = search->count;
	for (size_t place = 0; place < search->count; place++)
		search->times[place] = (struct time){ .place = place };
	for (const struct interval_time *time = interval->times;
	     time < interval->times + interval->time_count; time++) {
		search->times[time->place].outside_ns = time->outside_ns;
		search->times[time->place].inside_ns = time->inside_ns;
		search->ranks[time->place].outside_ns -= time->outside_ns;
		search->ranks[time->place].inside_ns -= time->inside_ns;
	}
	compare_all_ranks(search, interval);
}

/*
 * Compares the ranks that pass an interval which is not common. An excess counts if the others wait
 * for it in this interval, and only as far as no rank of another role takes longer. If they do not
 * wait here, it stays in the rank's total for compare_own_roles().
 */
static void compare_within_role(struct search *search, const struct interval *interval,
				double longest_ns)
{
	struct turn_sums turns = compare_steps(search, interval);
	double shortest = INFINITY;
	struct time others;
	struct excess excess;

	search->time_count = interval->time_count;
	for (size_t i = 0; i < interval->time_count; i++) {
		struct interval_time time = interval->times[i];

		search->times[i] = (struct time){ time.place, time.outside_ns, time.inside_ns };
		search->ranks[time.place].charged_ns += turns.mean_ns;
		shortest = fmin(shortest, time.inside_ns);
	}
	/*
	 * The least time that any rank spends in a collective is not waiting, unless some members
	 * call it from another line.
	 */
	if (interval->comm_size && interval->time_count % interval->comm_size == 0)
		for (size_t i = 0; i < interval->time_count; i++)
			search->ranks[interval->times[i].place].transfer_ns += shortest;
	excess = excess_in(search, interval);
	if (turns.is_of_all || !excess.count)
		return;
	others = mean_of(search->times + excess.count, search->time_count - excess.count);
	if (others.inside_ns - search->times[0].inside_ns < MIN_WAITED_PART * excess.ns)
		return;
	for (size_t i = 0; i < excess.count; i++)
		search->ranks[search->times[i].place].charged_ns +=
			fmax(fmin(excess.ns, search->times[i].outside_ns - excess.typical_ns), 0);
	excess.ns -= longest_ns - search->ranks[search->times[0].place].outside_ns;
	add_excess(search, excess);
}

/*
 * Compares the ranks' totals over the intervals that are not common. A rank that waits for an
 * undriven message (undriven.h) does its usual work, only later than the others.
 */
static void compare_own_roles(struct search *search)
{
	const struct job *job = search->job;
	double count = (double)search->count, mean_span = 0;

	search->time_count = search->count;
	for (size_t place = 0; place < search->count; place++) {
		const struct rank_sums *rank = &search->ranks[place];

		search->times[place] =
			(struct time){ place, fmax(rank->outside_ns - rank->charged_ns, 0),
				       rank->inside_ns - rank->transfer_ns };
		mean_span += (rank->outside_ns + rank->inside_ns) / count;
	}
	for (size_t place = 0; place < search->count; place++) {
		struct rank_sums *rank = &search->ranks[place];

		rank->displaced_ns =
			2 * fabs(mean_span - rank->outside_ns - rank->inside_ns) * count /
				(count - 1) +
			(double)job->undriven->losses[job->intervals->processes[place]].ns;
	}
	compare_all_ranks(search, NULL);
}

static double run_at(const struct job *job, size_t place)
{
	const struct process_profile *profile = &intervals_process(job, place)->profile;

	return (double)(profile->to - profile->from);
}

static void compare_intervals(struct search *search)
{
	const struct intervals *intervals = search->job->intervals;
	const struct interval *interval;
	double longest_ns = 0;

	for (size_t at = 0; (interval = map_next(&intervals->by_end, &at));)
		if (interval_is_common(intervals, interval) && interval->time_count)
			compare_common(search, interval);
	for (size_t place = 0; place < search->count; place++)
		longest_ns = fmax(longest_ns, search->ranks[place].outside_ns);
	for (size_t at = 0;
	     !intervals->phases.table && (interval = map_next(&intervals->by_end, &at));)
		if (!interval_is_common(intervals, interval) && interval->time_count > 1)
			compare_within_role(search, interval, longest_ns);
	compare_own_roles(search);
	/* A rank that is done early waits for the others in MPI_Finalize. */
	for (size_t place = 0; place < search->count; place++)
		search->times[place] =
			(struct time){ place, 0,
				       search->found.run_ns - run_at(search->job, place) };
	if (!intervals->is_unfinished)
		add_leads(search);
}

/*
 * Where ranks call MPI from different lines, the same work may end a common interval on some ranks
 * and one of their own role on the others. Such an excess is offset by the rank's deficit in the
 * other enum group, up to displaced_ns.
 */
static double net_excess(const struct rank_sums *rank, enum group group)
{
	double deficit = rank->deficit_ns[group == COMMON ? OWN_ROLE : COMMON];

	return fmax(rank->excess_ns[group] - fmin(deficit, rank->displaced_ns), 0);
}

static void limit_to_lead(const struct search *search, struct excess *excess)
{
	const struct rank_sums *rank = &search->ranks[excess->ranks[0].place];
	enum group group = group_of(search, excess->interval);
	/* The mean includes the late ranks, which did not wait. */
	double waited =
		rank->lead_ns * (double)search->count / (double)(search->count - excess->count);
	double part = fraction(net_excess(rank, group), rank->excess_ns[group]) *
		      fraction(waited, net_excess(rank, COMMON) + net_excess(rank, OWN_ROLE));

	if (group == WITHIN_ROLE)
		return;
	excess->ns *= part;
	excess->is_displaced = part < MAX_PART_IF_DISPLACED;
}

static void limit_to_waiting(struct search *search)
{
	struct excess *first = search->found.excesses, *end = first + search->found.count;
	double always = 0, turns = 0, turns_part, part;

	for (struct excess *excess = first; excess < end; excess++) {
		if (!excess->all_turns_ns)
			limit_to_lead(search, excess);
		*(excess->all_turns_ns ? &turns : &always) += excess->ns;
	}
	turns_part = fraction(search->waiting_ns - always, turns);
	/* The excesses of different ranks may overlap in time. */
	part = fraction(search->found.run_ns - search->typical_ns - search->transfer_ns,
			always + turns * turns_part);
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
	search.times = must_calloc(search.count, sizeof(*search.times));
	search.ranks = must_calloc(search.count, sizeof(*search.ranks));
	for (size_t place = 0; place < search.count; place++) {
		search.found.run_ns = fmax(search.found.run_ns, run_at(job, place));
		search.ranks[place].outside_ns = job->intervals->totals[place].outside_ns;
		search.ranks[place].inside_ns = job->intervals->totals[place].inside_ns;
	}
	compare_intervals(&search);
	if (search.found.count)
		limit_to_waiting(&search);
	search.found.path_ns = fmin(search.found.path_ns, search.found.run_ns);
	free(search.times);
	free(search.ranks);
	return search.found;
}

void imbalance_free(struct imbalance *imbalance)
{
	for (size_t i = 0; i < imbalance->count; i++)
		free(imbalance->excesses[i].ranks);
	free(imbalance->excesses);
}

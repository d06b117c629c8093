/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/delays.h"

#include <math.h>
#include <stdlib.h>

#include "util/analysis/ensemble.h"
#include "util/analysis/excess_samples.h"
#include "util/analysis/serialization.h"

/* imbalance.h defines an excess, intervals.h an interval, and ensemble.h slack. */

/* Each excess takes a pass over the job's samples, so only the largest are explained. */
#define MAX_EXCESSES 48
#define MIN_SHARE 0.01
/* Late ranks whose samples differ in other ways make up to this many groups. */
#define MAX_GROUPS 3
/* Slack counts if it is this share of the run, and this part of the delay that it would hide. */
#define MIN_SLACK_SHARE 0.02
#define MIN_SLACK_PART 0.3

static uint64_t place_of(const void *time)
{
	return ((const struct interval_time *)time)->place;
}

/* Returns how much longer, on average, the other ranks wait in the interval than the late rank. */
static double extra_waiting(const struct interval *interval, const struct excess *excess)
{
	size_t at = LOWER_BOUND(interval->times, interval->time_count, place_of,
				excess->ranks[0].place);
	double own = 0;

	if (!excess->all_turns_ns && at < interval->time_count &&
	    interval->times[at].place == excess->ranks[0].place)
		own = interval->times[at].inside_ns;
	return (interval->inside_sum_ns - own) /
		       (double)max_u64(interval->rank_count - (own > 0), 1) -
	       own;
}

static const struct stack *where_others_wait(const struct job *job, const struct excess *excess)
{
	const struct interval *interval = excess->interval;
	const struct stack *most = NULL;
	double longest = excess->ns / 4;

	if (interval && interval->end &&
	    (extra_waiting(interval, excess) >= longest ||
	     mpi_calls[interval->end->mpi_call].kind == MPI_KIND_FINALIZE))
		return interval->end;
	for (size_t at = 0; (interval = map_next(&job->intervals->by_end, &at));) {
		if (interval->end && extra_waiting(interval, excess) > longest) {
			longest = extra_waiting(interval, excess);
			most = interval->end;
		}
	}
	return most;
}

static const struct site *site_of(const struct stack *stack)
{
	return stack ? stack->site : NULL;
}

static bool have_one_cause(const struct delay *a, const struct delay *b)
{
	bool shares_rank = false;

	for (size_t i = 0; i < a->count; i++)
		shares_rank |= a->processes[i] == b->processes[0];
	if (!shares_rank || a->code.state != b->code.state || (a->count == 1) != (b->count == 1) ||
	    function_key(a->code.frame) != function_key(b->code.frame))
		return false;
	return a->code.frame || a->code.state == CPU_DENIED ||
	       (site_of(a->code.after) == site_of(b->code.after) &&
		site_of(a->code.before) == site_of(b->code.before));
}

/*
 * One function may cause delays in several intervals. They are added to the first, which is the
 * longest and keeps its description.
 */
static void add_delay(struct delays *delays, struct delay delay)
{
	for (struct delay *known = delays->list; known && known < delays->list + delays->count;
	     known++) {
		if (!have_one_cause(known, &delay))
			continue;
		known->ns += delay.ns;
		known->balancing_ns += delay.balancing_ns;
		free(delay.processes);
		return;
	}
	*PUSH(delays->list, delays->count) = delay;
}

static void add_delays(struct job *job, const struct excess *excess, const struct late_group *group,
		       double ns)
{
	const struct stack *waits_in = where_others_wait(job, excess);

	for (size_t i = 0; i < group->explanation_count; i++) {
		struct delay delay = {
			.processes = must_calloc(group->count, sizeof(struct process *)),
			.count = group->count,
			.code = group->explanations[i],
			.waits_in = waits_in,
			.ns = (uint64_t)(ns * group->explanations[i].share),
			.all_turns_ns = (uint64_t)excess->all_turns_ns,
		};

		delay.balancing_ns = (uint64_t)fmin((double)delay.ns * excess->balancing,
						    (double)job->delays->run_ns);
		for (size_t j = 0; j < group->count; j++)
			delay.processes[j] = intervals_process(job, group->ranks[j].place);
		if (!delay.code.before && excess->interval)
			delay.code.before = excess->interval->end;
		add_delay(job->delays, delay);
	}
}

/* Groups that are late at the same time share the cost, by how late each is. */
static void explain(struct job *job, struct excess *excess)
{
	struct late_group groups[MAX_GROUPS];
	size_t count = 0, grouped = 0;
	double sum = 0;

	for (; count < MAX_GROUPS && grouped < excess->count; grouped += groups[count++].count) {
		groups[count] = late_group_at(job, excess, grouped);
		sum += groups[count].ranks[0].ns;
	}
	for (size_t i = 0; i < count; i++) {
		add_delays(job, excess, &groups[i],
			   count > 1 ? excess->ns * groups[i].ranks[0].ns / sum : excess->ns);
		free(groups[i].explanations);
	}
}

static void scale_delay(struct delay *delay, double part)
{
	delay->ns = (uint64_t)(part * (double)delay->ns);
	delay->balancing_ns = (uint64_t)(part * (double)delay->balancing_ns);
	delay->all_turns_ns = (uint64_t)(part * (double)delay->all_turns_ns);
}

/*
 * A delay of ranks that have slack costs nothing. The other delays together cost no more than the
 * slack of the ranks that would finish last without them.
 */
static void limit_to_slack(struct job *job)
{
	struct delay *first = job->delays->list, *end = first + job->delays->count;
	double tolerance = MIN_SLACK_SHARE * (double)job->delays->run_ns;
	double late_slack = 0, cost = 0, limit = INFINITY;

	for (struct delay *delay = first; delay < end; delay++) {
		double least = INFINITY, most = 0;

		if (!delay_is_repeated(delay))
			continue;
		for (size_t i = 0; i < delay->count; i++) {
			least = fmin(least, ensemble_slack(job, delay->processes[i]));
			most = fmax(most, ensemble_slack(job, delay->processes[i]));
		}
		if (least > fmax(tolerance, MIN_SLACK_PART * (double)delay->ns))
			scale_delay(delay, 0);
		else
			late_slack = fmax(late_slack, most);
		cost += (double)delay->ns;
	}
	EACH_PROCESS (process, job)
		if (ensemble_slack(job, process) > late_slack + tolerance)
			limit = fmin(limit, ensemble_slack(job, process));
	for (struct delay *delay = first; delay < end && limit < cost; delay++)
		if (delay_is_repeated(delay))
			scale_delay(delay, limit / cost);
}

static int largest_excess_first(const void *left, const void *right)
{
	const struct excess *a = left, *b = right;

	return a->ns != b->ns ? (a->ns < b->ns) - (a->ns > b->ns) :
				compare_u64(a->ranks[0].place, b->ranks[0].place);
}

static int longest_first(const void *left, const void *right)
{
	const struct delay *a = left, *b = right;

	return a->ns != b->ns ? compare_u64(b->ns, a->ns) :
				a->processes[0]->rank - b->processes[0]->rank;
}

static void finish(struct job *job)
{
	struct imbalance imbalance = imbalance_find(job);
	struct delays *delays = job->delays;
	struct delay serialized;

	for (size_t i = 0; i < job->intervals->count && job->intervals->count > 1; i++)
		delays->are_known |= job->intervals->totals[i].outside_ns > 0;
	delays->run_ns = (uint64_t)imbalance.run_ns;
	if (imbalance.count)
		qsort(imbalance.excesses, imbalance.count, sizeof(struct excess),
		      largest_excess_first);
	for (size_t i = 0; i < min_u64(imbalance.count, MAX_EXCESSES); i++)
		if (imbalance.excesses[i].ns >= 1)
			explain(job, &imbalance.excesses[i]);
	delays->computing_path_ns = (uint64_t)imbalance.path_ns;
	if (delays->count)
		limit_to_slack(job);
	if (serialization_find(job, &serialized))
		*PUSH(delays->list, delays->count) = serialized;
	if (delays->count)
		qsort(delays->list, delays->count, sizeof(struct delay), longest_first);
	while (delays->count &&
	       (double)delays->list[delays->count - 1].ns < MIN_SHARE * imbalance.run_ns)
		free(delays->list[--delays->count].processes);
	imbalance_free(&imbalance);
}

const struct frame *delay_frame(const struct delay *delay)
{
	const struct stack *call = delay->code.after;

	if (delay->code.frame)
		return delay->code.frame;
	if (!call || !call->frame_count || mpi_calls[call->mpi_call].kind == MPI_KIND_INIT)
		call = delay->code.before;
	return call && call->frame_count ? &call->site->frame : NULL;
}

static void free_delays(struct job *job)
{
	for (size_t i = 0; i < job->delays->count; i++)
		free(job->delays->list[i].processes);
	free(job->delays->list);
}

const struct part delays_part = {
	.size = sizeof(struct delays),
	.finish = finish,
	.free = free_delays,
};

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/report/compare.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "src/text/text.h"
#include "util/model/variables.h"
#include "util/views/tables.h"

/* Even on a quiet machine, equal runs differ by these shares of the run time. */
#define MIN_RUN_ERROR 0.02
#define MIN_SHARE_ERROR 0.01
/* Each end of a sampled run is known to one sample. */
#define RUN_ERROR_SAMPLES 2
#define DEVIATIONS 3
#define QUANTILE_DEVIATIONS 2
#define PARTS 12
/* Irregular runs must not hide a change that is larger than this share of the run time. */
#define MAX_VARIATION 0.1
/* Latencies and counts always differ a little, so the text omits smaller changes. */
#define NOTABLE_PERCENT 10
/*
 * Drift is the difference in a host's speed between runs. It scales all times roughly alike, and
 * neither run shows it. So beyond its error, a time must change by DRIFT_OF_A_TIME of itself, or by
 * DRIFT_OF_A_RUN of the run, for the text to call it a change.
 */
#define DRIFT_OF_A_TIME 0.2
#define DRIFT_OF_A_RUN 0.1
/* With this many samples a rank, the time profile can tell that slower calls cost nothing. */
#define CONVINCING_SAMPLES 100
#define MIN_MEDIAN_SAMPLES 10
#define MIN_TAIL_SAMPLES 1000

static const struct job *job_at(const struct comparison *comparison, size_t run)
{
	return &comparison->runs[run].job;
}

static double wall_time_of(const struct job *job)
{
	return share_in(job->shares->total.whole, job->shares->process_count);
}

static void subtract(struct comparison *comparison, const struct table *table,
		     void (*visit)(const struct cell_pair *cell, void *comparison))
{
	struct snapshot *pair = must_calloc(2, sizeof(*pair));

	*PUSH(comparison->snapshots, comparison->snapshot_count) = pair;
	for (size_t run = 0; run < 2; run++)
		snapshot_take(&pair[run], table, &comparison->runs[run], false, KEY);
	snapshots_compare(&pair[0], &pair[1], visit, comparison);
}

static struct change change_of_cell(const struct cell_pair *cell)
{
	return (struct change){ .cell = *cell,
				.metric = cell->column->heading,
				.values = { *cell->values[0], *cell->values[1] } };
}

static bool is_judged(const struct comparison *comparison, const char *metric)
{
	return comparison->threshold >= 0 &&
	       text_list_find(*comparison->metrics ? comparison->metrics : DEFAULT_METRICS, ',',
			      metric) >= 0;
}

static void judge(struct comparison *comparison, struct change *change, double threshold)
{
	change->is_regression = is_judged(comparison, change->metric) && change->is_significant &&
				percent_of(change) > threshold;
	comparison->regressions += change->is_regression;
}

/* Returns how long the process took to make this share of its MPI calls. */
static double time_for_progress(const struct process *process, double share)
{
	uint64_t from = process->profile.counted->start;
	uint64_t early = from, late = process->profile.counted->end;
	double wanted = share * (double)process_progress(process, from, late);

	while (elapsed(early, late) > 1) {
		uint64_t middle = early + (late - early) / 2;

		if ((double)process_progress(process, from, middle) < wanted)
			early = middle;
		else
			late = middle;
	}
	return (double)elapsed(from, late);
}

static const struct process *first_profiled(const struct job *job)
{
	const struct process *process = job->processes;

	while (!process->profile.counted)
		process++;
	return process;
}

static int ascending(const void *left, const void *right)
{
	return (*(const double *)left > *(const double *)right) -
	       (*(const double *)left < *(const double *)right);
}

/*
 * Both runs are cut into parts with equal numbers of calls, so that like work is compared. A real
 * change stretches the parts evenly, or a few of them, and noise makes the difference jump from
 * one part to the next. The median jump is close to one part's standard deviation.
 */
static double variation_between(const struct job *before, const struct job *after)
{
	double stretch = wall_time_of(after) / wall_time_of(before);
	double lags[PARTS + 1], jumps[PARTS - 1];

	for (size_t i = 0; i <= PARTS; i++)
		lags[i] = time_for_progress(first_profiled(after), (double)i / PARTS) -
			  time_for_progress(first_profiled(before), (double)i / PARTS) * stretch;
	for (size_t i = 0; i < ARRAY_SIZE(jumps); i++)
		jumps[i] = fabs(lags[i + 2] - 2 * lags[i + 1] + lags[i]);
	qsort(jumps, ARRAY_SIZE(jumps), sizeof(*jumps), ascending);
	return fmin(DEVIATIONS * jumps[ARRAY_SIZE(jumps) / 2] * sqrt(PARTS),
		    MAX_VARIATION * fmin(wall_time_of(before), wall_time_of(after)));
}

static double longest_cpu_wait(const struct job *job)
{
	uint64_t longest = 0;

	for (size_t i = 0; i < job->process_count; i++)
		longest = max_u64(longest, job->processes[i].times.cpu_wait);
	return (double)longest;
}

/*
 * Returns the error of a time, as a share of the run. Ranks are sampled at the same instants and
 * move in step, so more ranks add no precision.
 */
static double error_in_run(const struct shares *shares, bool is_run_time, double share)
{
	double samples = samples_per_rank(shares);

	if (shares->is_exact)
		return is_run_time ? MIN_RUN_ERROR : MIN_SHARE_ERROR;
	return is_run_time ? fmax(RUN_ERROR_SAMPLES / samples, MIN_RUN_ERROR) :
			     DEVIATIONS * share_error(share, samples);
}

/* Other work that keeps a rank from a CPU adds to the drift, in proportion to the time's share. */
static bool exceeds_drift(const struct comparison *comparison, const struct change *change)
{
	double run_time = wall_time_of(job_at(comparison, 0));
	double longer = fmax(value_number(&change->values[0]), value_number(&change->values[1]));
	double drift = fmin(DRIFT_OF_A_TIME * longer, DRIFT_OF_A_RUN * run_time);
	double cpu_wait = fmin(fabs(comparison->cpu_wait_ns), DRIFT_OF_A_RUN * run_time);

	return fabs(difference_of(change)) >
	       change->error + drift + cpu_wait * fmax(change->shares[0], change->shares[1]);
}

/* The run time accounts for its own difference, and so may one site in a run that changed little. */
static bool accounts_for(const struct change *change, const struct change *run)
{
	return difference_of(change) * difference_of(run) > 0 &&
	       fabs(difference_of(change)) > fabs(difference_of(run)) / 2;
}

static void compare_time(const struct cell_pair *cell, void *arg)
{
	struct comparison *comparison = arg;
	struct change change = change_of_cell(cell);
	size_t place = comparison->times.count;
	bool is_beyond_drift;

	change.error = comparison->variation_ns;
	for (size_t run = 0; run < 2; run++) {
		const struct job *job = job_at(comparison, run);
		uint64_t ns = cell->values[run]->number;

		change.values[run] = as_uint(ns / job->shares->process_count);
		change.shares[run] = share_in(ns, job->shares->total.whole);
		change.error =
			hypot(change.error,
			      wall_time_of(job) * error_in_run(job->shares, place == RUN_TIME,
							       change.shares[run]));
	}
	change.is_significant = fabs(difference_of(&change)) > change.error;
	judge(comparison, &change, comparison->threshold);
	comparison->has_judged |= is_judged(comparison, change.metric);
	is_beyond_drift = place != WAITING_TIME && exceeds_drift(comparison, &change);
	if (comparison->detail)
		change.is_listed = place < FIRST_SITE || change.is_significant;
	else
		change.is_listed = change.is_regression || is_beyond_drift;
	*PUSH(comparison->times.list, comparison->times.count) = change;
	comparison->is_beyond_drift |=
		is_beyond_drift && accounts_for(&change, &comparison->times.list[RUN_TIME]);
}

static int largest_first(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	double more = fabs(difference_of(b)) - fabs(difference_of(a));

	return more < 0 ? -1 : more > 0 ? 1 : compare_u64(a->cell.row->key, b->cell.row->key);
}

static size_t size_of(const struct job *job)
{
	return job->size > 0 ? (size_t)job->size : job->process_count;
}

static struct scaling scaling_between(const struct job *small, const struct job *large)
{
	double speedup = wall_time_of(small) / wall_time_of(large);

	return (struct scaling){ { size_of(small), size_of(large) },
				 speedup,
				 speedup * share_in(size_of(small), size_of(large)) };
}

static void compare_times(struct comparison *comparison)
{
	const struct job *before = job_at(comparison, 0), *after = job_at(comparison, 1);
	struct changes *times = &comparison->times;

	if (!shares_are_telling(before->shares) || !shares_are_telling(after->shares) ||
	    !before->shares->total.whole || !after->shares->total.whole)
		return;
	if (size_of(before) != size_of(after))
		comparison->scaling = size_of(before) < size_of(after) ?
					      scaling_between(before, after) :
					      scaling_between(after, before);
	if (before->shares->is_exact && after->shares->is_exact)
		comparison->variation_ns = variation_between(before, after);
	comparison->cpu_wait_ns = longest_cpu_wait(after) - longest_cpu_wait(before);
	subtract(comparison, &time_metrics_table, compare_time);
	subtract(comparison, &site_metrics_table, compare_time);
	qsort(times->list + FIRST_SITE, times->count - FIRST_SITE, sizeof(*times->list),
	      largest_first);
	for (size_t i = 0; i < times->count; i++)
		times->list[RUN_TIME].is_listed |= times->list[i].is_listed;
}

/*
 * Returns false if too few calls were timed. The runs differ if the confidence intervals of their
 * quantiles do not overlap.
 */
static bool take_quantiles(struct change *change, bool is_median)
{
	double quantile = is_median ? 0.5 : 0.99;
	uint64_t lowest[2], highest[2];
	struct histogram histogram;

	for (size_t run = 0; run < 2; run++) {
		double margin;

		value_histogram(change->cell.values[run], &histogram);
		if (histogram.samples < (is_median ? MIN_MEDIAN_SAMPLES : MIN_TAIL_SAMPLES))
			return false;
		margin = QUANTILE_DEVIATIONS *
			 sqrt(quantile * (1 - quantile) / (double)histogram.samples);
		change->values[run] = as_uint(histogram_quantile(&histogram, quantile));
		lowest[run] = histogram_quantile(&histogram, quantile - margin);
		highest[run] = histogram_quantile(&histogram, fmin(quantile + margin, 1));
	}
	change->is_significant = lowest[1] > highest[0] || lowest[0] > highest[1];
	change->weight_ns =
		fabs(difference_of(change)) * (double)histogram.weight * 2 * (1 - quantile);
	return true;
}

/*
 * Latencies vary between equal runs by more than their sampling explains. So a change is negligible
 * if, over all its calls, it is within the error of the time in communication.
 */
static bool is_negligible(const struct comparison *comparison, const struct change *change)
{
	const struct job *after = job_at(comparison, 1);

	return comparison->times.count &&
	       samples_per_rank(job_at(comparison, 0)->shares) >= CONVINCING_SAMPLES &&
	       samples_per_rank(after->shares) >= CONVINCING_SAMPLES &&
	       change->weight_ns < comparison->times.list[COMMUNICATION_TIME].error *
					   (double)after->process_count;
}

static bool is_notable(const struct change *change)
{
	return change->is_significant && fabs(percent_of(change)) > NOTABLE_PERCENT;
}

/*
 * Without --detail, a change in libfabric's operations is listed only if its metric varies little
 * between equal runs, and there are no time profiles to compare.
 */
static bool lists_op(const struct comparison *comparison, const struct change *change,
		     bool is_steady)
{
	return is_notable(change) &&
	       (comparison->detail || (is_steady && !comparison->times.count));
}

/* Latency is judged within each size class, so that another mix of sizes is no regression. */
static void compare_latency(const struct cell_pair *cell, void *arg)
{
	struct comparison *comparison = arg;
	struct change change = change_of_cell(cell);
	bool is_median = strstr(change.metric, "p50");

	if (!take_quantiles(&change, is_median))
		return;
	if (*comparison->metrics || !is_negligible(comparison, &change))
		judge(comparison, &change, comparison->threshold);
	comparison->has_judged |= is_judged(comparison, change.metric);
	change.is_listed = change.is_regression || lists_op(comparison, &change, is_median);
	*PUSH(comparison->ops.list, comparison->ops.count) = change;
}

static void compare_count(const struct cell_pair *cell, void *arg)
{
	struct comparison *comparison = arg;
	struct change change = change_of_cell(cell);
	bool is_errors = !strcmp(change.metric, "errors");
	/* The numbers of retries and of probes depend on the timing. */
	bool is_steady = strcmp(change.metric, "eagain") != 0 &&
			 strcmp(cell_key(cell, "op")->text, "fi_trecvmsg") != 0;

	for (size_t run = 0; run < 2; run++)
		change.values[run] = as_uint(cell->values[run]->number);
	if (!change.values[0].number && !change.values[1].number)
		return;
	change.is_significant = difference_of(&change) != 0;
	judge(comparison, &change, 0);
	change.is_listed = is_errors || comparison->detail ?
				   change.is_significant :
				   lists_op(comparison, &change, is_steady);
	/* Errors outweigh a change in the work done, and that outweighs any latency. */
	change.weight_ns = is_errors			  ? DBL_MAX :
			   strcmp(change.metric, "count") ? DBL_MAX / 4 :
							    DBL_MAX / 2;
	*PUSH(comparison->ops.list, comparison->ops.count) = change;
}

static void compare_setting(const struct cell_pair *cell, void *arg)
{
	struct comparison *comparison = arg;
	struct change change = change_of_cell(cell);

	change.is_listed = true;
	if (value_hash(cell->values[0]) != value_hash(cell->values[1]))
		*PUSH(comparison->settings.list, comparison->settings.count) = change;
}

static int by_variable(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return strcmp(cell_key(&a->cell, "name")->text, cell_key(&b->cell, "name")->text);
}

static void compare_settings(struct comparison *comparison)
{
	struct changes *settings = &comparison->settings;

	/* Every hooked process has FI_HOOK set, so a run with no variable is of an older format. */
	if (job_at(comparison, 0)->variables->count && job_at(comparison, 1)->variables->count)
		subtract(comparison, &setting_values_table, compare_setting);
	if (settings->count)
		qsort(settings->list, settings->count, sizeof(*settings->list), by_variable);
}

static void compare_other(const struct cell_pair *cell, void *arg)
{
	struct comparison *comparison = arg;
	struct change change = change_of_cell(cell);
	double least = 0;

	if (!is_quantity(cell->column) || difference_of(&change) == 0)
		return;
	if (cell->column->unit == UNIT_SHARE)
		least = MIN_SHARE_ERROR;
	else if (cell->column->unit == UNIT_NS && cell->column->flags & TOTAL)
		least = MIN_SHARE_ERROR * wall_time_of(job_at(comparison, 0));
	change.metric = cell->column->name;
	change.is_significant = fabs(difference_of(&change)) > least;
	change.is_listed = is_notable(&change);
	*PUSH(comparison->others.list, comparison->others.count) = change;
}

void compare_runs(struct comparison *comparison)
{
	compare_settings(comparison);
	compare_times(comparison);
	subtract(comparison, &count_metrics_table, compare_count);
	subtract(comparison, &latency_metrics_table, compare_latency);
	/* Having no errors is a result too. */
	comparison->has_judged |= !strcasecmp(comparison->metrics, "errors");
	EACH_TABLE (listed)
		if (comparison->table ? listed->table == comparison->table :
					comparison->detail && listed->where & IN_DIFF)
			subtract(comparison, listed->table, compare_other);
}

void comparison_free(struct comparison *comparison)
{
	for (size_t i = 0; i < comparison->snapshot_count; i++) {
		snapshot_free(&comparison->snapshots[i][0]);
		snapshot_free(&comparison->snapshots[i][1]);
		free(comparison->snapshots[i]);
	}
	free(comparison->snapshots);
	free(comparison->settings.list);
	free(comparison->times.list);
	free(comparison->ops.list);
	free(comparison->others.list);
}

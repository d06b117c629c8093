/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/report/diff_times.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "src/text/units.h"
#include "util/analysis/shares.h"

#define DEVIATIONS 3
/* The run's ends are known to a sample each, and no two runs take quite the same time. */
#define RUN_ERROR_SAMPLES 2
#define LEAST_RUN_ERROR 0.02
/* Exact times have no sampling error, but they too differ from run to run. */
#define EXACT_ERROR 0.01

static const char *const metric_names[] = { "run-time", "communication-time", "waiting-time",
					    "site" };

static void add_time(struct time_change *change, size_t run, const struct shares *shares,
		     uint64_t ns)
{
	change->ns[run] += share_in(ns, shares->process_count);
	change->shares[run] += share_in(ns, shares->total.whole);
}

/* An edit moves lines, so sites are matched by their call and function. */
static void add_sites(struct map *sites, size_t run, const struct shares *shares)
{
	for (size_t i = 0; i < shares->site_count; i++) {
		const struct site *site = shares->sites[i].site;
		struct time_change *change;
		const char *function;

		if (!site)
			continue;
		function = site->frame.function || !site->frame.module ? site->frame.function :
									 site->frame.module->name;
		change = map_intern(sites, hash_u64(hash_text(site->call)) ^ hash_text(function),
				    sizeof(*change));
		change->metric = TIME_AT_SITE;
		change->call = site->call;
		change->function = function;
		add_time(change, run, shares, shares->sites[i].times.whole);
	}
}

/*
 * As a share of the run. Ranks are sampled at the same instants and move in step, so more of them
 * add no precision.
 */
static double error_in_run(const struct time_change *change, const struct shares *shares,
			   double share)
{
	double samples = samples_per_rank(shares);

	if (shares->is_exact)
		return change->metric == TIME_RUN ? LEAST_RUN_ERROR : EXACT_ERROR;
	return change->metric == TIME_RUN ? fmax(RUN_ERROR_SAMPLES / samples, LEAST_RUN_ERROR) :
					    DEVIATIONS * share_error(share, samples);
}

static double error_of(const struct time_change *change, const struct shares *const runs[2])
{
	double errors[2];

	for (size_t run = 0; run < 2; run++)
		errors[run] = share_in(runs[run]->total.whole, runs[run]->process_count) *
			      error_in_run(change, runs[run], change->shares[run]);
	return hypot(errors[0], errors[1]);
}

static double difference_of(const struct time_change *change)
{
	return change->ns[1] - change->ns[0];
}

static int largest_first(const void *left, const void *right)
{
	const struct time_change *a = left, *b = right;
	double more = fabs(difference_of(b)) - fabs(difference_of(a));

	return more < 0 ? -1 : more > 0 ? 1 : strcmp(a->call, b->call);
}

void time_changes_find(struct time_changes *changes, const struct job *before,
		       const struct job *after)
{
	const struct shares *const runs[2] = { before->shares, after->shares };
	const struct time_change *site;
	struct map sites = { 0 };

	if (!shares_are_telling(runs[0]) || !shares_are_telling(runs[1]))
		return;
	for (enum time_metric metric = TIME_RUN; metric < TIME_AT_SITE; metric++)
		PUSH(changes->list, changes->count)->metric = metric;
	for (size_t run = 0; run < 2; run++) {
		const struct times *total = &runs[run]->total;

		add_time(&changes->list[TIME_RUN], run, runs[run], total->whole);
		add_time(&changes->list[TIME_COMMUNICATING], run, runs[run],
			 times_communicating(total));
		add_time(&changes->list[TIME_WAITING], run, runs[run], times_waiting(total));
		add_sites(&sites, run, runs[run]);
	}
	for (size_t at = 0; (site = map_next(&sites, &at));)
		*PUSH(changes->list, changes->count) = *site;
	qsort(changes->list + TIME_AT_SITE, changes->count - TIME_AT_SITE, sizeof(*site),
	      largest_first);
	for (size_t i = 0; i < changes->count; i++)
		changes->list[i].error = error_of(&changes->list[i], runs);
	map_free_values(&sites);
}

static bool is_significant(const struct time_change *change)
{
	return fabs(difference_of(change)) > change->error;
}

bool time_change_exceeds(const struct time_change *change, double percent)
{
	return is_significant(change) && difference_of(change) > change->ns[0] * percent / 100;
}

char *time_changes_verdict(const struct time_changes *changes)
{
	const struct time_change *run = &changes->list[TIME_RUN];

	if (!is_significant(run))
		return must_format("The run takes as long as before, to within %s.",
				   words_of_ns((uint64_t)run->error).text);
	return must_format("The run is %s (%.0f%%) %s.",
			   words_of_ns((uint64_t)fabs(difference_of(run))).text,
			   100 * fabs(difference_of(run)) / run->ns[0],
			   difference_of(run) < 0 ? "shorter" : "longer");
}

static const struct column columns[] = {
	COLUMN("metric", "", UNIT_TEXT),
	COLUMN("call", NULL, UNIT_TEXT),
	COLUMN("function", NULL, UNIT_TEXT),
	COLUMN("before", "before", UNIT_NS, .dash = true),
	COLUMN("share_before", "share", UNIT_SHARE, .dash = true),
	COLUMN("after", "after", UNIT_NS, .dash = true),
	COLUMN("share_after", "share", UNIT_SHARE, .dash = true),
	COLUMN("error_ns", "error", UNIT_NS),
	COLUMN("significant", "change", UNIT_TEXT),
	COLUMN("regression", "", UNIT_TEXT),
};

static void add_change(struct rows *rows, const struct time_change *change)
{
	static const char *const labels[] = { "run", "communicating", "waiting" };
	char *label = change->call ?
			      must_format("%s%s%s", change->call, change->function ? " from " : "",
					  change->function ? change->function : "") :
			      must_format("%s", labels[change->metric]);
	struct words judgement = { "within error" };

	if (is_significant(change))
		snprintf(judgement.text, sizeof(judgement.text), "%c%s",
			 difference_of(change) < 0 ? '-' : '+',
			 words_of_ns((uint64_t)fabs(difference_of(change))).text);
	ROW(rows, shown_as(label, as_text(metric_names[change->metric])), as_text(change->call),
	    as_text(change->function), as_uint((uint64_t)change->ns[0]), as_real(change->shares[0]),
	    as_uint((uint64_t)change->ns[1]), as_real(change->shares[1]),
	    as_uint((uint64_t)change->error),
	    shown_as(judgement.text, as_bool(is_significant(change))),
	    shown_as(change->regressed ? "REGRESSION" : "", as_bool(change->regressed)));
	free(label);
}

static void add_changes(struct rows *rows, const void *source)
{
	const struct time_changes *changes = source;

	for (size_t i = 0; i < changes->count; i++)
		if (!rows->for_people || i < TIME_AT_SITE || is_significant(&changes->list[i]))
			add_change(rows, &changes->list[i]);
}

const struct table time_changes_table = {
	.name = "times",
	.title = "Time of a rank, and the sites that changed",
	COLUMNS(columns),
	.rows = add_changes,
};

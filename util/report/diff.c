/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fiscope diff: what changed between two runs. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"
#include "util/analysis/shares.h"
#include "util/model/ops.h"
#include "util/report/diff_settings.h"
#include "util/report/diff_times.h"
#include "util/table/formats.h"
#include "util/views/prose.h"
#include "util/views/tables.h"

/* Latencies always differ a little, so without a threshold smaller changes are not listed. */
#define NOTABLE_PERCENT 10
#define QUANTILE_DEVIATIONS 2
/* With this many samples a rank, the time profile can tell that slower calls cost nothing. */
#define CONVINCING_SAMPLES 100
#define ALL_SIZES SIZE_CLASS_COUNT

static const char usage[] =
	"Usage: fiscope diff [OPTION...] BEFORE AFTER\n\n"
	"Compares two job directories by run time, call site, operation and size.\n\n"
	"  --threshold PCT   fail if a latency rose by more than PCT percent, or errors rose\n"
	"  --metric LIST     judge these instead: run-time, communication-time, call-p50,\n"
	"                    call-p99, completion-p50, completion-p99, errors\n"
	"  --json            every comparison, as JSON\n" FILTER_USAGE;

enum measure {
	COUNT,
	BYTES,
	REFUSALS,
	ERRORS,
	CALL_P50,
	CALL_P99,
	COMPLETION_P50,
	COMPLETION_P99,
	RUN_TIME,
	COMMUNICATION_TIME,
	MEASURE_COUNT,
};

/* A longer run may only have done more work, so its times are judged on request. */
#define JUDGED_BY_DEFAULT ((1U << RUN_TIME) - (1U << ERRORS))

static const struct {
	const char *name;
	struct words (*words_of)(uint64_t value);
	double share; /* of a latency */
	uint64_t least_samples; /* in both runs, for it to be judged */
} measures[MEASURE_COUNT] = {
	[COUNT] = { "count", words_of_count, 0, 0 },
	[BYTES] = { "bytes", words_of_bytes, 0, 0 },
	[REFUSALS] = { "eagain", words_of_count, 0, 0 },
	[ERRORS] = { "errors", words_of_count, 0, 0 },
	[CALL_P50] = { "call-p50", words_of_ns, 0.5, 10 },
	[CALL_P99] = { "call-p99", words_of_ns, 0.99, 1000 },
	[COMPLETION_P50] = { "completion-p50", words_of_ns, 0.5, 10 },
	[COMPLETION_P99] = { "completion-p99", words_of_ns, 0.99, 1000 },
	[RUN_TIME] = { .name = "run-time" },
	[COMMUNICATION_TIME] = { .name = "communication-time" },
};

struct change {
	unsigned int code;
	unsigned int size_class;
	enum measure measure;
	uint64_t values[2];
	uint64_t lowest[2]; /* where sampling leaves the true values, like the next */
	uint64_t highest[2];
	bool regressed;
};

struct diff {
	struct report runs[2];
	double threshold; /* negative if there is none */
	unsigned int judged; /* a bit for each measure */
	double harmless_ns; /* a rise in latency that adds less to the ranks' time is no regression */
	bool compared; /* something that the threshold applies to was in both runs */
	struct time_changes times;
	struct change *changes;
	size_t count;
	size_t regressions;
};

static const struct stats *stats_of(const struct job *job, unsigned int code, unsigned int size)
{
	static const struct stats nothing;

	for (size_t i = 0; i < job->ops->count; i++) {
		const struct op_stats *op = job->ops->list[i];

		if (!op->inner && op->code == code && (size == ALL_SIZES || op->sizes[size]))
			return size == ALL_SIZES ? &op->all : op->sizes[size];
	}
	return &nothing;
}

/* Returns false if too few were timed to tell. */
static bool take(const struct stats *stats, struct change *change, size_t run)
{
	const uint64_t counts[] = {
		[COUNT] = stats->tally.count,
		[BYTES] = is_receive(change->code) ? stats->tally.received : stats->tally.bytes,
		[REFUSALS] = stats->eagain,
		[ERRORS] = stats->errors - min_u64(stats->routine_errors, stats->errors),
	};
	const struct histogram *histogram =
		change->measure >= COMPLETION_P50 ? stats->completion : stats->call;
	double share = measures[change->measure].share, margin;

	if (change->measure <= ERRORS) {
		change->values[run] = change->lowest[run] = change->highest[run] =
			counts[change->measure];
		return true;
	}
	if (!histogram || histogram->samples < measures[change->measure].least_samples)
		return false;
	margin = QUANTILE_DEVIATIONS * sqrt(share * (1 - share) / (double)histogram->samples);
	change->values[run] = histogram_quantile(histogram, share);
	change->lowest[run] = histogram_quantile(histogram, share - margin);
	change->highest[run] = histogram_quantile(histogram, fmin(share + margin, 1));
	return true;
}

static bool is_significant(const struct change *change)
{
	return change->lowest[1] > change->highest[0] || change->lowest[0] > change->highest[1];
}

/* Infinite for a rise from nothing. */
static double percent_of(const struct change *change)
{
	double before = (double)change->values[0], after = (double)change->values[1];

	return before > 0 ? 100 * (after - before) / before : after > 0 ? INFINITY : 0;
}

/* Latencies wander between equal runs by more than their sampling explains. */
static bool is_harmless(const struct diff *diff, const struct change *change, uint64_t calls)
{
	double share = measures[change->measure].share;

	return change->measure != ERRORS &&
	       (double)(change->values[1] - change->values[0]) * (double)calls * 2 * (1 - share) <
		       diff->harmless_ns;
}

static void compare(struct diff *diff, unsigned int code, unsigned int size, enum measure first,
		    enum measure last)
{
	const struct stats *before = stats_of(&diff->runs[0].job, code, size);
	const struct stats *after = stats_of(&diff->runs[1].job, code, size);

	for (enum measure measure = first; measure <= last; measure++) {
		struct change change = { .code = code, .size_class = size, .measure = measure };

		if (!take(before, &change, 0) || !take(after, &change, 1))
			continue;
		if (diff->threshold >= 0 && diff->judged & 1U << measure) {
			change.regressed =
				is_significant(&change) &&
				percent_of(&change) > (measure == ERRORS ? 0 : diff->threshold) &&
				!is_harmless(diff, &change, after->tally.count);
			diff->compared |= measure != ERRORS || diff->judged == 1U << ERRORS;
		}
		diff->regressions += change.regressed;
		if (change.values[0] || change.values[1])
			*PUSH(diff->changes, diff->count) = change;
	}
}

/* Latency is judged within each size class, so that another mix of sizes is no regression. */
static void compare_op(struct diff *diff, unsigned int code)
{
	if (!fiscope_op_is_transfer(code) && !(fiscope_op_traits(code) & FISCOPE_REGISTERS))
		return;
	compare(diff, code, ALL_SIZES, COUNT, ERRORS);
	for (unsigned int size = 0; size < SIZE_CLASS_COUNT; size++)
		compare(diff, code, size, CALL_P50, COMPLETION_P99);
}

static void judge_time(struct diff *diff, enum measure measure, struct time_change *change)
{
	if (diff->threshold < 0 || !(diff->judged & 1U << measure))
		return;
	change->regressed = time_change_exceeds(change, diff->threshold);
	diff->regressions += change->regressed;
	diff->compared = true;
}

static void compare_runs(struct diff *diff)
{
	const struct job *after = &diff->runs[1].job;
	bool by_default = !diff->judged;

	diff->judged = by_default ? JUDGED_BY_DEFAULT : diff->judged;
	time_changes_find(&diff->times, &diff->runs[0].job, after);
	if (diff->times.count) {
		judge_time(diff, RUN_TIME, &diff->times.list[TIME_RUN]);
		judge_time(diff, COMMUNICATION_TIME, &diff->times.list[TIME_COMMUNICATING]);
	}
	if (by_default && diff->times.count &&
	    samples_per_rank(diff->runs[0].job.shares) >= CONVINCING_SAMPLES &&
	    samples_per_rank(after->shares) >= CONVINCING_SAMPLES)
		diff->harmless_ns =
			diff->times.list[TIME_COMMUNICATING].error * (double)after->process_count;
	for (unsigned int code = 0; code < FISCOPE_OP_LIMIT; code++)
		compare_op(diff, code);
}

/* The findings of one run whose id the other lacks. */
struct difference {
	const struct findings *findings;
	const struct findings *other;
};

static void print_findings(struct difference difference, const char *title)
{
	for (size_t i = 0; i < difference.findings->count; i++) {
		const struct finding *finding = difference.findings->list[i];

		if (findings_get(difference.other, finding->id))
			continue;
		if (title)
			printf("\n%s\n", title);
		title = NULL;
		print_bullet(finding->text, stdout);
	}
}

static void add_findings(struct rows *rows, const void *source)
{
	const struct difference *difference = source;

	for (size_t i = 0; i < difference->findings->count; i++)
		if (!findings_get(difference->other, difference->findings->list[i]->id))
			add_finding_row(rows, difference->findings->list[i]);
}

static void json_findings(struct difference difference, const char *key, struct json *json)
{
	struct table table = { .name = key, COLUMNS(finding_columns), .rows = add_findings };

	table_print_json(&table, &difference, json);
}

static struct difference only_in(const struct diff *diff, size_t run)
{
	return (struct difference){ &diff->runs[run].findings, &diff->runs[!run].findings };
}

static bool is_notable(const struct change *change)
{
	return change->regressed ||
	       (is_significant(change) &&
		fabs(percent_of(change)) > (change->measure > ERRORS ? NOTABLE_PERCENT : 0));
}

static const struct column change_columns[] = {
	COLUMN("op", "operation", UNIT_TEXT),	COLUMN("max_len", "size <=", UNIT_BYTES),
	COLUMN("metric", "metric", UNIT_TEXT),	COLUMN("before", "before", UNIT_PLAIN),
	COLUMN("after", "after", UNIT_PLAIN),	COLUMN("percent", "change", UNIT_PLAIN),
	COLUMN("significant", NULL, UNIT_TEXT), COLUMN("regression", "", UNIT_TEXT),
};

static void add_change(struct rows *rows, const struct change *change)
{
	struct words (*words_of)(uint64_t value) = measures[change->measure].words_of;
	struct words percent = { "new" };

	if (change->values[0])
		snprintf(percent.text, sizeof(percent.text), "%+.1f%%", percent_of(change));
	ROW(rows, as_text(fiscope_op_name(change->code)),
	    change->size_class == ALL_SIZES ? shown_as("", as_null()) :
					      as_uint(size_class_limit(change->size_class)),
	    as_text(measures[change->measure].name),
	    shown_as(words_of(change->values[0]).text, as_uint(change->values[0])),
	    shown_as(words_of(change->values[1]).text, as_uint(change->values[1])),
	    shown_as(percent.text, as_real(percent_of(change))), as_bool(is_significant(change)),
	    shown_as(change->regressed ? "REGRESSION" : "", as_bool(change->regressed)));
}

static void add_changes(struct rows *rows, const void *source)
{
	const struct diff *diff = source;

	for (size_t i = 0; i < diff->count; i++)
		if (!rows->for_people || is_notable(&diff->changes[i]))
			add_change(rows, &diff->changes[i]);
	if (!rows->count)
		rows_note(rows, "No count changed, and no latency by more than %d%%.",
			  NOTABLE_PERCENT);
}

static const struct table changes_table = {
	.name = "changes",
	.title = "Changes",
	COLUMNS(change_columns),
	.rows = add_changes,
};

static void print_text(const struct diff *diff)
{
	for (size_t run = 0; run < ARRAY_SIZE(diff->runs); run++) {
		char *summary = job_summary(&diff->runs[run].job);
		char *warning = rules_warning(&diff->runs[run].job);

		printf("%-8s%s\n", run ? "After:" : "Before:", summary);
		if (warning)
			printf("%-8s%s\n", "", warning);
		free(summary);
		free(warning);
	}
	if (diff->times.count) {
		char *verdict = time_changes_verdict(&diff->times);

		puts(verdict);
		free(verdict);
	}
	table_print_text(&setting_changes_table, diff->runs, NULL, stdout);
	table_print_text(&time_changes_table, &diff->times, NULL, stdout);
	print_findings(only_in(diff, 1), "New findings");
	print_findings(only_in(diff, 0), "Findings that are gone");
	table_print_text(&changes_table, diff, NULL, stdout);
}

static void print_json(const struct diff *diff)
{
	struct json json = { .out = stdout };

	json_open_object(&json, NULL);
	json_uint(&json, "schema", JSON_SCHEMA);
	json_uint(&json, "regressions", diff->regressions);
	table_print_json(&time_changes_table, &diff->times, &json);
	table_print_json(&setting_changes_table, diff->runs, &json);
	table_print_json(&changes_table, diff, &json);
	json_findings(only_in(diff, 1), "new_findings", &json);
	json_findings(only_in(diff, 0), "gone_findings", &json);
	json_close_object(&json);
}

static double parse_threshold(const char *text)
{
	char *end;
	double percent = strtod(text, &end);

	if (end == text || !isfinite(percent) || percent < 0 || end[*end == '%'])
		usage_error("--threshold takes a percentage such as 20, not '%s'", text);
	return percent;
}

static unsigned int parse_metrics(const char *list)
{
	unsigned int judged = 0;

	do {
		size_t len = strcspn(list, ",");
		enum measure measure = ERRORS;

		while (measure < MEASURE_COUNT && (strlen(measures[measure].name) != len ||
						   strncmp(measures[measure].name, list, len) != 0))
			measure++;
		if (measure == MEASURE_COUNT)
			usage_error("'%.*s' is not a metric that can be judged", (int)len, list);
		judged |= 1U << measure;
		list += len;
	} while (*list++);
	return judged;
}

/* A gate that had nothing to judge must not pass. */
static int give_verdict(const struct diff *diff)
{
	fflush(stdout);
	if (diff->regressions)
		say("%s beyond the threshold of %g%%",
		    phrase_count(diff->regressions, "regression").text, diff->threshold);
	else if (diff->threshold >= 0 && !diff->compared)
		say("%s",
		    diff->judged & ~JUDGED_BY_DEFAULT ?
			    "a run has too few samples for its times to be judged" :
			    "the runs have no operation and size in common that was timed often enough to judge");
	else
		return EXIT_SUCCESS;
	return EXIT_FAILURE;
}

static int diff_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "threshold", required_argument, NULL, 't' },
		{ "metric", required_argument, NULL, 'm' },
		{ "json", no_argument, NULL, 'j' },
		FILTER_OPTIONS,
		{ 0 },
	};
	void (*print)(const struct diff *diff) = print_text;
	struct diff diff = { .threshold = -1 };
	struct job_options wishes = { 0 };
	int option, status = EXIT_FAILURE;

	while ((option = next_option(argc, argv, "", options)) != -1) {
		if (option == 't')
			diff.threshold = parse_threshold(optarg);
		else if (option == 'm')
			diff.judged |= parse_metrics(optarg);
		else if (option == 'j')
			print = print_json;
		else
			filter_add(&wishes.filter, option, optarg);
	}
	if (optind != argc - 2)
		usage_error("diff takes two job directories");
	if (diff.judged && diff.threshold < 0)
		usage_error("--metric needs --threshold");
	if (!report_load(&diff.runs[0], argv[optind], &wishes, false)) {
		if (!report_load(&diff.runs[1], argv[optind + 1], &wishes, false)) {
			compare_runs(&diff);
			print(&diff);
			status = give_verdict(&diff);
			report_free(&diff.runs[1]);
		}
		report_free(&diff.runs[0]);
	}
	free(diff.changes);
	free(diff.times.list);
	filter_free(&wishes.filter);
	return status;
}

COMMAND(.name = "diff", .summary = "compare two runs, and fail on a regression", .usage = usage,
	.main = diff_main)

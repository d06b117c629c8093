/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fiscope diff: what changed between two runs. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "src/text.h"
#include "util/report/ops.h"
#include "util/report/phrases.h"
#include "util/table.h"

/* Latencies always differ a little, so without a threshold smaller changes are not listed. */
#define NOTABLE_PERCENT 10
#define ALL_SIZES SIZE_CLASS_COUNT

static const char usage[] =
	"Usage: fiscope diff [OPTION...] BEFORE AFTER\n\n"
	"Compares two job directories by operation and size.\n\n"
	"  --threshold PCT   fail if a latency rose by more than PCT percent, or errors rose\n"
	"  --metric LIST     judge only these: call-p50, call-p99, completion-p50,\n"
	"                    completion-p99, errors\n"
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
	MEASURE_COUNT,
};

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
};

struct change {
	unsigned int code;
	unsigned int size_class;
	enum measure measure;
	uint64_t values[2];
	bool regressed;
};

struct diff {
	struct job jobs[2];
	double threshold; /* negative if there is none */
	unsigned int judged; /* a bit for each measure */
	bool compared; /* something that the threshold applies to was in both runs */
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
static bool take(const struct stats *stats, const struct change *change, uint64_t *value)
{
	const uint64_t counts[] = {
		[COUNT] = stats->tally.count,
		[BYTES] = is_receive(change->code) ? stats->tally.received : stats->tally.bytes,
		[REFUSALS] = stats->eagain,
		[ERRORS] = stats->errors - min_u64(stats->routine_errors, stats->errors),
	};
	const struct histogram *histogram =
		change->measure >= COMPLETION_P50 ? stats->completion : stats->call;

	if (change->measure <= ERRORS) {
		*value = counts[change->measure];
		return true;
	}
	if (!histogram || histogram->samples < measures[change->measure].least_samples)
		return false;
	*value = histogram_quantile(histogram, measures[change->measure].share);
	return true;
}

/* Infinite for a rise from nothing. */
static double percent_of(const struct change *change)
{
	double before = (double)change->values[0], after = (double)change->values[1];

	return before > 0 ? 100 * (after - before) / before : after > 0 ? INFINITY : 0;
}

static void compare(struct diff *diff, unsigned int code, unsigned int size, enum measure first,
		    enum measure last)
{
	const struct stats *before = stats_of(&diff->jobs[0], code, size);
	const struct stats *after = stats_of(&diff->jobs[1], code, size);

	for (enum measure measure = first; measure <= last; measure++) {
		struct change change = { .code = code, .size_class = size, .measure = measure };

		if (!take(before, &change, &change.values[0]) ||
		    !take(after, &change, &change.values[1]))
			continue;
		if (diff->threshold >= 0 && diff->judged & 1U << measure) {
			change.regressed =
				percent_of(&change) > (measure == ERRORS ? 0 : diff->threshold);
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

static bool has_finding(const struct job *job, const char *id)
{
	for (size_t i = 0; i < job->finding_count; i++)
		if (!strcmp(job->findings[i].id, id))
			return true;
	return false;
}

static void print_findings(const struct job *job, const struct job *other, const char *title)
{
	for (size_t i = 0; i < job->finding_count; i++) {
		if (has_finding(other, job->findings[i].id))
			continue;
		if (title)
			printf("\n%s\n", title);
		title = NULL;
		print_bullet(job->findings[i].text, stdout);
	}
}

static bool is_notable(const struct change *change)
{
	return change->regressed ||
	       fabs(percent_of(change)) > (change->measure > ERRORS ? NOTABLE_PERCENT : 0);
}

static void add_row(struct table *table, const struct change *change)
{
	table_text(table, fiscope_op_name(change->code));
	table_text(table, change->size_class == ALL_SIZES ?
				  "" :
				  words_of_bytes(size_class_limit(change->size_class)).text);
	table_text(table, measures[change->measure].name);
	for (size_t run = 0; run < ARRAY_SIZE(change->values); run++)
		table_text(table, measures[change->measure].words_of(change->values[run]).text);
	if (change->values[0])
		table_cell(table, "%+.1f%%", percent_of(change));
	else
		table_text(table, "new");
	table_text(table, change->regressed ? "REGRESSION" : "");
}

static void print_text(const struct diff *diff)
{
	struct table table =
		TABLE("<operation", "size <=", "<metric", "before", "after", "change", "<");

	for (size_t run = 0; run < ARRAY_SIZE(diff->jobs); run++) {
		char *summary = job_summary(&diff->jobs[run]);

		printf("%-8s%s\n", run ? "After:" : "Before:", summary);
		free(summary);
	}
	print_findings(&diff->jobs[1], &diff->jobs[0], "New findings");
	print_findings(&diff->jobs[0], &diff->jobs[1], "Findings that are gone");
	for (size_t i = 0; i < diff->count; i++)
		if (is_notable(&diff->changes[i]))
			add_row(&table, &diff->changes[i]);
	if (!table.count)
		printf("\nNo count changed, and no latency by more than %d%%.\n", NOTABLE_PERCENT);
	table_print(&table, "Changes", stdout);
}

static void json_findings(struct json *json, const char *key, const struct job *job,
			  const struct job *other)
{
	json_open_array(json, key);
	for (size_t i = 0; i < job->finding_count; i++)
		if (!has_finding(other, job->findings[i].id))
			json_finding(json, &job->findings[i]);
	json_close_array(json);
}

static void print_json(const struct diff *diff)
{
	struct json json = { .out = stdout };

	json_open_object(&json, NULL);
	json_uint(&json, "schema", JSON_SCHEMA);
	json_uint(&json, "regressions", diff->regressions);
	json_open_array(&json, "changes");
	for (const struct change *change = diff->changes; change < diff->changes + diff->count;
	     change++) {
		json_open_object(&json, NULL);
		json_string(&json, "op", fiscope_op_name(change->code));
		if (change->size_class == ALL_SIZES)
			json_null(&json, "max_len");
		else
			json_uint(&json, "max_len", size_class_limit(change->size_class));
		json_string(&json, "metric", measures[change->measure].name);
		json_uint(&json, "before", change->values[0]);
		json_uint(&json, "after", change->values[1]);
		json_double(&json, "percent", percent_of(change));
		json_bool(&json, "regression", change->regressed);
		json_close_object(&json);
	}
	json_close_array(&json);
	json_findings(&json, "new_findings", &diff->jobs[1], &diff->jobs[0]);
	json_findings(&json, "gone_findings", &diff->jobs[0], &diff->jobs[1]);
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
		say("the runs have no operation and size in common that was timed often enough to "
		    "judge");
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
	diff.judged = diff.judged ? diff.judged : ~0U << ERRORS;
	if (!job_load_with(&diff.jobs[0], argv[optind], &wishes)) {
		if (!job_load_with(&diff.jobs[1], argv[optind + 1], &wishes)) {
			for (unsigned int code = 0; code < FISCOPE_OP_LIMIT; code++)
				compare_op(&diff, code);
			print(&diff);
			status = give_verdict(&diff);
			job_free(&diff.jobs[1]);
		}
		job_free(&diff.jobs[0]);
	}
	free(diff.changes);
	filter_free(&wishes.filter);
	return status;
}

COMMAND(.name = "diff", .summary = "compare two runs, and fail on a regression", .usage = usage,
	.main = diff_main)

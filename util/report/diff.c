/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fiscope diff says what changed between two runs. */

#include <math.h>
#include <stdlib.h>

#include "src/text/text.h"
#include "util/report/compare.h"
#include "util/table/formats.h"
#include "util/views/prose.h"
#include "util/views/tables.h"

static const char usage[] =
	"Usage: fiscope diff [OPTION...] BEFORE AFTER\n\n"
	"Says what changed between two job directories: the run time, and at which sites.\n\n"
	"  --detail          add every count, latency and table that changed\n"
	"  --table NAME      add what changed in this table of 'fiscope report'\n"
	"  --threshold PCT   fail if a latency rose by more than PCT percent, or errors rose\n"
	"  --metric LIST     judge these instead: run-time, communication-time, call-p50,\n"
	"                    call-p99, completion-p50, completion-p99, errors\n"
	"  --json            every comparison, as JSON\n" FILTER_USAGE;

/* Both times and their difference are always given, and then how far to trust the difference. */
static void print_run_time(const struct comparison *comparison)
{
	const struct change *run = &comparison->times.list[RUN_TIME];
	double longer = difference_of(run), percent = fabs(percent_of(run));
	double cpu_wait = fabs(comparison->cpu_wait_ns);
	struct phrase text = phrase_of("Without start-up, the run took %s before and %s after",
				       format_ns(run->values[0].number).text,
				       format_ns(run->values[1].number).text);

	if (longer != 0)
		phrase_append(&text, ": %s (%.*f%%) %s", format_ns((uint64_t)fabs(longer)).text,
			      percent < 1, percent, longer < 0 ? "shorter" : "longer");
	phrase_append(&text, ".\n");
	if (longer != 0 && !run->is_significant)
		phrase_append(&text, "That is within the error of %s, so it may be noise.\n",
			      format_ns((uint64_t)run->error).text);
	else if (run->is_significant && !comparison->is_beyond_drift)
		phrase_append(&text,
			      "That exceeds the error of %s, but a host's speed can vary as much. "
			      "Repeat the runs to be sure.\n",
			      format_ns((uint64_t)run->error).text);
	if (run->is_significant && longer * comparison->cpu_wait_ns > 0 &&
	    cpu_wait > fabs(longer) / 4)
		phrase_append(&text, "A rank was kept from a CPU for %s %s%s.\n",
			      format_ns((uint64_t)cpu_wait).text, longer < 0 ? "less" : "more",
			      cpu_wait > fabs(longer) / 2 ? ", which may explain most of that" :
							    "");
	print_wrapped("", text.text, terminal_width(stdout), stdout);
}

static void print_scaling(const struct comparison *comparison)
{
	const struct scaling *scaling = &comparison->scaling;

	printf("From %s to %s, the speed-up is %.2f and the efficiency %.0f%%.\n",
	       format_count(scaling->ranks[0]).text, phrase_count(scaling->ranks[1], "rank").text,
	       scaling->speedup, 100 * scaling->efficiency);
	if (scaling->speedup <= 1 || !comparison->times.list[RUN_TIME].is_significant)
		printf("If the problem grew with the ranks, the efficiency is %.0f%%.\n",
		       100 * scaling->speedup);
}

/* Prints the findings of one run whose id the other lacks, and returns how many. */
static size_t print_findings(const struct comparison *comparison, size_t run, const char *title)
{
	const struct findings *findings = &comparison->runs[run].findings;
	size_t count = 0;

	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = findings->list[i];
		char *text;

		if (findings_get(&comparison->runs[!run].findings, finding->id))
			continue;
		if (!count++)
			printf("\n%s\n", title);
		text = must_format("%s: %s", finding->id,
				   comparison->detail ? finding->text : finding->evidence);
		print_bullet(text, stdout);
		free(text);
	}
	return count;
}

static void print_text(const struct comparison *comparison)
{
	const char *option = comparison->detail || comparison->regressions ? NULL : "--detail";
	size_t count = 0;

	for (size_t run = 0; run < ARRAY_SIZE(comparison->runs); run++) {
		char *summary = job_summary(&comparison->runs[run].job);
		char *warning = rules_warning(&comparison->runs[run].job);

		print_wrapped(run ? "After:  " : "Before: ", summary, terminal_width(stdout),
			      stdout);
		if (warning)
			print_wrapped("        ", warning, terminal_width(stdout), stdout);
		free(summary);
		free(warning);
	}
	if (comparison->times.count)
		print_run_time(comparison);
	if (comparison->scaling.speedup > 0)
		print_scaling(comparison);
	count += table_print_text(&time_changes_table, &comparison->times, option, stdout);
	count += table_print_text(&setting_changes_table, &comparison->settings, NULL, stdout);
	count += print_findings(comparison, 1, "New findings");
	count += print_findings(comparison, 0, "Findings that are gone");
	count += table_print_text(&op_changes_table, &comparison->ops, option, stdout);
	count += table_print_text(&other_changes_table, &comparison->others, NULL, stdout);
	if (!count && option)
		printf("%s stands out; --detail lists the small differences.\n",
		       comparison->times.count ? "Nothing else" : "No change");
	else if (!count)
		puts("Nothing changed.");
}

static void print_json(const struct comparison *comparison)
{
	const struct report *runs = comparison->runs;
	struct table findings = unshared_findings_table;
	struct json json = { .out = stdout };

	json_open_object(&json, NULL);
	json_uint(&json, "schema", JSON_SCHEMA);
	json_uint(&json, "regressions", comparison->regressions);
	table_print_json(&time_changes_table, &comparison->times, &json);
	table_print_json(&scaling_table, &comparison->scaling, &json);
	table_print_json(&setting_changes_table, &comparison->settings, &json);
	table_print_json(&op_changes_table, &comparison->ops, &json);
	table_print_json(&other_changes_table, &comparison->others, &json);
	findings.name = "new_findings";
	table_print_json(&findings, (const struct report *[]){ &runs[1], &runs[0] }, &json);
	findings.name = "gone_findings";
	table_print_json(&findings, (const struct report *[]){ &runs[0], &runs[1] }, &json);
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

static void add_metrics(struct comparison *comparison, const char *list)
{
	char *metrics = comparison->metrics;

	do {
		size_t len = strcspn(list, ","), used = strlen(metrics);
		char name[32];

		snprintf(name, sizeof(name), "%.*s", (int)len, list);
		if (text_list_find(TIME_METRICS "," DEFAULT_METRICS, ',', name) < 0)
			usage_error("'%.*s' is not a metric that can be judged", (int)len, list);
		if (text_list_find(metrics, ',', name) < 0)
			snprintf(metrics + used, sizeof(comparison->metrics) - used, "%s%s",
				 used ? "," : "", name);
		list += len;
	} while (*list++);
}

/* Returns the exit status. With --threshold, having nothing to judge is a failure too. */
static int give_verdict(const struct comparison *comparison)
{
	fflush(stdout);
	if (comparison->regressions)
		say("%s beyond the threshold of %g%%",
		    phrase_count(comparison->regressions, "regression").text,
		    comparison->threshold);
	else if (comparison->threshold < 0 || comparison->has_judged)
		return EXIT_SUCCESS;
	else if (strstr(comparison->metrics, "-time"))
		say("a run has too few samples for its times to be judged");
	else
		say("the runs have no operation and size in common that was timed often enough to judge");
	return EXIT_FAILURE;
}

static int diff_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "detail", no_argument, NULL, 'd' },
		{ "table", required_argument, NULL, 'T' },
		{ "threshold", required_argument, NULL, 't' },
		{ "metric", required_argument, NULL, 'm' },
		{ "json", no_argument, NULL, 'j' },
		FILTER_OPTIONS,
		{ 0 },
	};
	void (*print)(const struct comparison *comparison) = print_text;
	struct comparison comparison = { .threshold = -1 };
	struct job_options job_options = { 0 };
	int option, status = EXIT_FAILURE;

	while ((option = next_option(argc, argv, "", options)) != -1) {
		if (option == 'd')
			comparison.detail = true;
		else if (option == 'T')
			comparison.table = report_table_named(optarg, &job_options);
		else if (option == 't')
			comparison.threshold = parse_threshold(optarg);
		else if (option == 'm')
			add_metrics(&comparison, optarg);
		else if (option == 'j')
			print = print_json;
		else
			filter_add(&job_options.filter, option, optarg);
	}
	if (optind != argc - 2)
		usage_error("diff takes two job directories");
	if (*comparison.metrics && comparison.threshold < 0)
		usage_error("--metric needs --threshold");
	if (!report_load(&comparison.runs[0], argv[optind], &job_options, false)) {
		if (!report_load(&comparison.runs[1], argv[optind + 1], &job_options, false)) {
			compare_runs(&comparison);
			print(&comparison);
			status = give_verdict(&comparison);
			comparison_free(&comparison);
			report_free(&comparison.runs[1]);
		}
		report_free(&comparison.runs[0]);
	}
	filter_free(&job_options.filter);
	return status;
}

COMMAND(.name = "diff", .summary = "compare two runs, and fail on a regression", .usage = usage,
	.main = diff_main)

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"
#include "src/text/units.h"
#include "util/analysis/shares.h"
#include "util/command/quantity.h"
#include "util/table/formats.h"
#include "util/views/profile.h"
#include "util/views/report.h"

#define DEFAULT_TABLE "sizes"

static const char usage[] =
	"Usage: fiscope report [--json | --csv | --html | --prometheus | --folded]\n"
	"                      [OPTION...] DIR\n\n"
	"Merges the records in DIR and prints one report.\n\n"
	"  --table NAME      with --csv: ranks, peers, links or another (default: " DEFAULT_TABLE
	")\n"
	"  --from TIME       profile only the time from then, such as 30s after the job's start\n"
	"  --to TIME         and up to then\n"
	"  --log-scale       with --html: colour the heat maps by the logarithm\n"
	"  --detail          list every site, caller, rank and link, and split by size class\n" FILTER_USAGE;

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_CSV,
	FORMAT_HTML,
	FORMAT_PROMETHEUS,
	FORMAT_FOLDED,
	FORMAT_COUNT
};

static void (*const printers[FORMAT_COUNT])(const struct report *report, FILE *out) = {
	[FORMAT_TEXT] = report_print_text,     [FORMAT_JSON] = report_print_json,
	[FORMAT_HTML] = report_print_html,     [FORMAT_PROMETHEUS] = report_print_prometheus,
	[FORMAT_FOLDED] = report_print_folded,
};

static void set_window(struct job_options *job_options, bool is_start, const char *text)
{
	struct quantity time = { "a time since the job's start, such as 30s", QUANTITY_NS,
				 !is_start, INT64_MAX / 2 };

	*(is_start ? &job_options->from : &job_options->to) =
		parse_quantity(is_start ? "from" : "to", text, time);
	job_options->has_window = true;
	if (job_options->to && job_options->to <= job_options->from)
		usage_error("--to must be later than --from");
}

/* --from, --to and --folded need a time profile, so this says why if there is none. */
static bool has_profile_to_show(const struct job *job)
{
	const struct shares *shares = job->shares;
	uint64_t length = elapsed(job->start, job->end);

	if (shares->total.samples && (!job->options.has_window || shares_are_telling(shares)))
		return true;
	if (!job->options.has_window)
		say("the records hold no time profile of these ranks");
	else if (job->options.from >= length)
		say("the window begins after the job, which took %s", format_ns(length).text);
	else
		say("the window holds too few samples for a time profile, %.0f for each rank; "
		    "widen it, within the job's %s and past its start-up",
		    shares->process_count ? (double)samples_per_rank(shares) : 0,
		    format_ns(length).text);
	return false;
}

static int report_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, FORMAT_JSON },
		{ "csv", no_argument, NULL, FORMAT_CSV },
		{ "html", no_argument, NULL, FORMAT_HTML },
		{ "prometheus", no_argument, NULL, FORMAT_PROMETHEUS },
		{ "folded", no_argument, NULL, FORMAT_FOLDED },
		{ "from", required_argument, NULL, 'f' },
		{ "to", required_argument, NULL, 'u' },
		{ "table", required_argument, NULL, 't' },
		{ "log-scale", no_argument, NULL, 'l' },
		{ "detail", no_argument, NULL, 'd' },
		FILTER_OPTIONS,
		{ 0 },
	};
	struct job_options job_options = { 0 };
	enum format format = FORMAT_TEXT;
	bool log_scale = false;
	int option, failed;
	const struct table *table = NULL;
	struct report report;

	while ((option = next_option(argc, argv, "", options)) != -1) {
		if (option == 'd')
			job_options.detail = true;
		else if (option == 'l')
			log_scale = true;
		else if (option == 'f' || option == 'u')
			set_window(&job_options, option == 'f', optarg);
		else if (option == 't')
			table = report_table_named(optarg, &job_options);
		else if (option >= FORMAT_COUNT)
			filter_add(&job_options.filter, option, optarg);
		else if (format == FORMAT_TEXT)
			format = option;
		else
			usage_error("choose one format");
	}
	if (optind != argc - 1)
		usage_error("report takes one job directory");
	if (table && format != FORMAT_CSV)
		usage_error("--table needs --csv");
	if (log_scale && format != FORMAT_HTML)
		usage_error("--log-scale needs --html");
	if (!table && format == FORMAT_CSV)
		table = report_table_named(DEFAULT_TABLE, &job_options);
	failed = report_load(&report, argv[optind], &job_options, false);
	if (!failed) {
		report.log_scale = log_scale;
		if (format == FORMAT_CSV)
			table_print_csv(table, &report, stdout);
		else
			printers[format](&report, stdout);
		if (job_options.has_window || format == FORMAT_FOLDED)
			failed = !has_profile_to_show(&report.job);
		report_free(&report);
	}
	filter_free(&job_options.filter);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

COMMAND(.name = "report", .summary = "merge a job's records into one report", .usage = usage,
	.main = report_main)

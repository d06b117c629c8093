/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "util/report/job.h"

static const char usage[] =
	"Usage: fiscope report [--json | --csv | --html | --prometheus] [OPTION...] DIR\n\n"
	"Merges the records in DIR and prints one report.\n\n"
	"  --detail          add each rank, and each link by operation and size\n" FILTER_USAGE;

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV, FORMAT_HTML, FORMAT_PROMETHEUS, FORMAT_COUNT };

static void (*const printers[FORMAT_COUNT])(const struct job *job, FILE *out) = {
	job_print_text, job_print_json, job_print_csv, job_print_html, job_print_prometheus,
};

static int report_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, FORMAT_JSON },
		{ "csv", no_argument, NULL, FORMAT_CSV },
		{ "html", no_argument, NULL, FORMAT_HTML },
		{ "prometheus", no_argument, NULL, FORMAT_PROMETHEUS },
		{ "detail", no_argument, NULL, 'd' },
		FILTER_OPTIONS,
		{ 0 },
	};
	struct job_options wishes = { 0 };
	enum format format = FORMAT_TEXT;
	int option, failed;
	struct job job;

	while ((option = next_option(argc, argv, "", options)) != -1) {
		if (option == 'd')
			wishes.detail = true;
		else if (option >= FORMAT_COUNT)
			filter_add(&wishes.filter, option, optarg);
		else if (format == FORMAT_TEXT)
			format = option;
		else
			usage_error("choose one format");
	}
	if (optind != argc - 1)
		usage_error("report takes one job directory");
	failed = job_load_with(&job, argv[optind], &wishes);
	if (!failed) {
		printers[format](&job, stdout);
		job_free(&job);
	}
	filter_free(&wishes.filter);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

COMMAND(.name = "report", .summary = "merge a job's records into one report", .usage = usage,
	.main = report_main)

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "util/report/job.h"

static const char usage[] = "Usage: fiscope report [--json | --csv] DIR\n\n"
			    "Merges the records in DIR and prints one report.\n";

static int report_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "csv", no_argument, NULL, 'c' },
		{ 0 },
	};
	void (*print)(const struct job *job, FILE *out) = job_print_text;
	struct job job;
	int option;

	while ((option = next_option(argc, argv, "", options)) != -1) {
		if (print != job_print_text)
			usage_error("choose one format");
		print = option == 'j' ? job_print_json : job_print_csv;
	}
	if (optind != argc - 1)
		usage_error("report takes one job directory");
	if (job_load(&job, argv[optind]))
		return EXIT_FAILURE;
	print(&job, stdout);
	job_free(&job);
	return EXIT_SUCCESS;
}

COMMAND(.name = "report", .summary = "merge a job's records into one report", .usage = usage,
	.main = report_main)

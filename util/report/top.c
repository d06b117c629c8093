/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/report/top.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/system/system.h"
#include "src/text/text.h"
#include "util/command/quantity.h"
#include "util/table/formats.h"
#include "util/views/profile.h"
#include "util/views/prose.h"
#include "util/views/tables.h"

#define FINDINGS_SHOWN 3

static const char usage[] =
	"Usage: fiscope top [OPTION...] DIR\n\n"
	"Shows each rank's rates, latency and outstanding operations while the job runs.\n"
	"On a terminal: q quits, s changes the order, t the table, and the arrow keys scroll.\n\n"
	"  -d, --interval S  seconds between readings (default: 1)\n"
	"  -n, --count N     stop after N readings\n"
	"  --sort KEY        rank (default), bytes, latency, age or computing\n"
	"  --table NAME      show the rates of this table of 'fiscope report' instead\n"
	"  --plain           print lines, as when the output is not a terminal\n" FILTER_USAGE;

const char *const top_order_names[] = { "rank", "bytes", "latency", "age", "computing" };

void top_sort(struct top *top)
{
	static const char *const columns[] = { NULL, "moved_bytes", "completion_ns.p99",
					       "oldest_ns", "recently_outside" };

	if (!top->table && top->rates.snapshot)
		snapshot_sort(top->rates.snapshot, columns[top->order]);
}

/*
 * Returns the processes' mean elapsed time. Records from other nodes are updated less often, so the
 * rates of sums over the job are divided by this rather than by the wall clock.
 */
static uint64_t mean_clock(const struct job *job)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < job->process_count; i++)
		sum += clock_of(job, &job->processes[i]) / job->process_count;
	return sum;
}

static void update_rates(struct top *top)
{
	const struct job *job = &top->report.job;

	rates_update(&top->rates, top->table ? top->table : top_ranks_table(job), &top->report,
		     mean_clock(job));
	top_sort(top);
}

int top_refresh(struct top *top)
{
	struct report report;

	if (report_load(&report, top->dir, &top->options, top->quiet))
		return -1;
	report_free(&top->report);
	top->report = report;
	update_rates(top);
	return 0;
}

/* Skips the tables that have no rows, and comes back to the ranks after the last. */
void top_next_table(struct top *top)
{
	bool is_later = !top->table;

	if (!top->report.job.process_count)
		return;
	EACH_TABLE (listed) {
		if (is_later && listed->where & IN_TOP) {
			top->table = listed->table;
			update_rates(top);
			if (top->rates.snapshot->count)
				return;
		}
		is_later |= listed->table == top->table;
	}
	top->table = NULL;
	update_rates(top);
}

void top_print_summary(const struct top *top, size_t width, FILE *out)
{
	const struct findings *findings = &top->report.findings;
	char *summary = job_summary(&top->report.job), *shares = profile_sentence(&top->report.job);

	print_wrapped("", summary, width, out);
	if (shares)
		print_wrapped("", shares, width, out);
	for (size_t i = 0, shown = 0; i < findings->count && shown < FINDINGS_SHOWN; i++) {
		if (findings->list[i]->cause)
			continue;
		print_wrapped("* ", findings->list[i]->evidence, width, out);
		shown++;
	}
	free(shares);
	free(summary);
}

static void print_reading(const struct top *top)
{
	struct screen screen = { .width = terminal_width(stdout) };
	const struct snapshot *rates = top->rates.snapshot;

	top_print_summary(top, screen.width, stdout);
	putchar('\n');
	table_print_screen(&top_sites_table, &top->report, screen, stdout);
	if (shares_are_telling(top->report.job.shares))
		putchar('\n');
	table_print_screen(&rates->table, rates, screen, stdout);
}

/* Returns when the job ends, so that a log of it ends too. */
static int show_plainly(struct top *top)
{
	bool told = false;

	for (;; sleep_ns(top->interval)) {
		if (!top_refresh(top)) {
			print_reading(top);
			if (!job_is_running(&top->report.job))
				return EXIT_SUCCESS;
			putchar('\n');
		} else if (top->report.job.process_count || record_dir_each(top->dir, NULL, NULL)) {
			break;
		} else if (!told) {
			say("waiting for records in %s", top->dir);
			told = true;
		}
		if (fflush(stdout) || !--top->frames_left)
			return top->report.job.process_count ? EXIT_SUCCESS : EXIT_FAILURE;
	}
	/* Loading once more, with messages, says what is wrong. */
	top->quiet = false;
	return top_refresh(top) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void take_option(struct top *top, int option, const char *text)
{
	static const struct quantity interval = { "seconds from 0.05 to 86400", QUANTITY_NS,
						  50 * NS_PER_MS, 86400 * NS_PER_S };
	static const struct quantity count = { "a whole number from 1", QUANTITY_COUNT, 1,
					       UINT64_MAX };
	int order = text_list_find("rank,bytes,latency,age,computing", ',', text);

	if (option == 'd')
		top->interval = parse_quantity("interval", text, interval);
	else if (option == 'n')
		top->frames_left = parse_quantity("count", text, count);
	else if (option == 't')
		top->table = report_table_named(text, &top->options);
	else if (option != 's')
		filter_add(&top->options.filter, option, text);
	else if (order >= 0)
		top->order = order;
	else
		usage_error("--sort takes rank, bytes, latency, age or computing, not '%s'", text);
}

static void free_top(struct top *top)
{
	rates_free(&top->rates);
	report_free(&top->report);
	filter_free(&top->options.filter);
}

static bool has_terminal(void)
{
	const char *terminal = getenv("TERM");

	return isatty(STDOUT_FILENO) && isatty(STDIN_FILENO) && terminal &&
	       strcmp(terminal, "dumb") != 0;
}

static int top_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "interval", required_argument, NULL, 'd' },
		{ "count", required_argument, NULL, 'n' },
		{ "sort", required_argument, NULL, 's' },
		{ "table", required_argument, NULL, 't' },
		{ "plain", no_argument, NULL, 'p' },
		FILTER_OPTIONS,
		{ 0 },
	};
	struct top top = {
		.options = { .keep_latencies = true },
		.argv = argv,
		.quiet = true,
		.interval = NS_PER_S,
		.frames_left = UINT64_MAX,
	};
	bool plain = false;
	int option, status;

	while ((option = next_option(argc, argv, "d:n:", options)) != -1) {
		if (option == 'p')
			plain = true;
		else
			take_option(&top, option, optarg);
	}
	if (optind != argc - 1)
		usage_error("top takes one job directory");
	if (top.table && top.order != BY_RANK)
		usage_error("--sort orders the ranks, and cannot be used with --table");
	top.dir = argv[optind];
	plain |= !has_terminal() || record_dir_each(top.dir, NULL, NULL) < 0;
	status = !plain && top_show_on_screen(&top) ? EXIT_SUCCESS : show_plainly(&top);
	free_top(&top);
	return status;
}

COMMAND(.name = "top", .summary = "watch a running job's ranks", .usage = usage, .main = top_main)

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/top.h"

#include <stdlib.h>
#include <string.h>

#include "src/system.h"
#include "src/text.h"
#include "util/report/pending.h"
#include "util/report/traffic.h"
#include "util/table.h"

#define SHORTEST_INTERVAL_S 0.05
#define LONGEST_INTERVAL_S 86400
#define FINDINGS_SHOWN 3

static const char usage[] =
	"Usage: fiscope top [OPTION...] DIR\n\n"
	"Shows each rank's rates, latency and outstanding operations while the job runs.\n"
	"On a terminal: q quits, s changes the order, and the arrow and page keys scroll.\n\n"
	"  -d, --interval S  seconds between readings (default: 1)\n"
	"  -n, --count N     stop after N readings\n"
	"  --sort KEY        rank (default), bytes, latency or age\n"
	"  --plain           print lines, as when the output is not a terminal\n" FILTER_USAGE;

const char *const top_order_names[] = { "rank", "bytes", "latency", "age" };

/* One process: its totals when its record last moved on, and what changed up to then. */
struct row {
	uint64_t duration;
	struct volume totals;
	struct volume rates; /* per second, and the percentiles of that time alone */
	/* Of the latest reading. */
	const struct process *process;
	uint64_t outstanding;
	uint64_t oldest;
	uint64_t since_poll;
	uint64_t sort_key;
};

static uint64_t identity_of(const struct process *process)
{
	return hash_u64(process->started) ^ hash_bytes(process->host, strlen(process->host)) ^
	       (uint64_t)process->pid;
}

static uint64_t rate(uint64_t before, uint64_t after, uint64_t ns)
{
	double per_second = (double)elapsed(before, after) * NS_PER_S / (double)ns + 0.5;

	return per_second < (double)INT64_MAX ? (uint64_t)per_second : INT64_MAX;
}

static void find_percentiles(struct row *row, const struct volume *now)
{
	static struct histogram change;

	change = (struct histogram){ .max = UINT64_MAX };
	for (size_t i = 0; i < now->bucket_count; i++)
		change.weights[now->buckets[i].index] = now->buckets[i].weight;
	for (size_t i = 0; i < row->totals.bucket_count; i++) {
		uint64_t *weight = &change.weights[row->totals.buckets[i].index];

		*weight = elapsed(row->totals.buckets[i].weight, *weight);
	}
	for (size_t i = 0; i < now->bucket_count; i++)
		change.weight += change.weights[now->buckets[i].index];
	row->rates.p50 = histogram_quantile(&change, 0.5);
	row->rates.p99 = histogram_quantile(&change, 0.99);
}

/* A copy from another host moves on less often than we read it, and keeps its rates meanwhile. */
static void advance(struct row *row, const struct process *process, struct volume *now)
{
	const struct volume *then = &row->totals;
	uint64_t ns = elapsed(row->duration, process->duration);

	if (!ns) {
		if (process->state != PROCESS_RUNNING)
			row->rates = (struct volume){ 0 };
		return;
	}
	row->rates = (struct volume){
		.transmits = rate(then->transmits, now->transmits, ns),
		.transmitted_bytes = rate(then->transmitted_bytes, now->transmitted_bytes, ns),
		.receives = rate(then->receives, now->receives, ns),
		.received_bytes = rate(then->received_bytes, now->received_bytes, ns),
		.eagain = rate(then->eagain, now->eagain, ns),
	};
	find_percentiles(row, now);
	free(row->totals.buckets);
	row->duration = process->duration;
	row->totals = *now;
	now->buckets = NULL;
}

int top_refresh(struct top *top)
{
	struct job job;

	if (job_load_with(&job, top->dir, &top->options))
		return -1;
	job_free(&top->job);
	top->job = job;
	for (size_t i = 0; i < job.process_count; i++)
		advance(map_intern(&top->earlier, identity_of(&job.processes[i]),
				   sizeof(struct row)),
			&job.processes[i], &job.traffic->volumes[i]);
	return 0;
}

static int highest_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return a->sort_key != b->sort_key ? compare_u64(b->sort_key, a->sort_key) :
					    a->process->rank - b->process->rank;
}

static struct row row_of(const struct top *top, size_t index)
{
	const struct process *process = &top->job.processes[index];
	const struct backlog *backlog = &top->job.pending->backlogs[index];
	struct row row = *(struct row *)map_get(&top->earlier, identity_of(process));

	row.process = process;
	row.outstanding = outstanding_of(&top->job, index, &row.oldest);
	if (process->state == PROCESS_RUNNING && !backlog->blocked)
		row.since_poll = backlog->since_poll;
	if (top->order == BY_BYTES)
		row.sort_key = row.rates.transmitted_bytes + row.rates.received_bytes;
	else if (top->order == BY_LATENCY)
		row.sort_key = row.rates.p99;
	else if (top->order == BY_AGE)
		row.sort_key = row.oldest;
	return row;
}

static void add_row(struct table *table, const struct row *row)
{
	table_cell(table, "%d", row->process->rank);
	table_text(table, row->process->host);
	table_text(table, process_condition(row->process));
	table_text(table, words_of_count(row->rates.transmits).text);
	table_text(table, words_of_bytes(row->rates.transmitted_bytes).text);
	table_text(table, words_or_dash(row->rates.p50, words_of_ns).text);
	table_text(table, words_or_dash(row->rates.p99, words_of_ns).text);
	table_text(table, words_of_count(row->outstanding).text);
	table_text(table, words_or_dash(row->oldest, words_of_ns).text);
	table_text(table, words_of_count(row->rates.receives).text);
	table_text(table, words_of_bytes(row->rates.received_bytes).text);
	table_text(table, words_or_dash(row->rates.eagain, words_of_count).text);
	table_text(table, words_or_dash(row->since_poll, words_of_ns).text);
}

void top_print(const struct top *top, FILE *out)
{
	struct table table = TABLE("rank", "<host", "<state", "tx/s", "tx B/s", "p50", "p99",
				   "pending", "oldest", "rx/s", "rx B/s", "EAGAIN/s", "last poll");
	const struct job *job = &top->job;
	char *summary = job_summary(job);
	struct row *rows = must_calloc(job->process_count, sizeof(*rows));
	size_t count = 0;

	fprintf(out, "%s\n", summary);
	for (size_t i = 0; i < job->finding_count && i < FINDINGS_SHOWN; i++)
		print_bullet(job->findings[i].text, out);
	for (size_t i = 0; i < job->process_count; i++)
		if (job_shows(job, &job->processes[i]))
			rows[count++] = row_of(top, i);
	qsort(rows, count, sizeof(*rows), highest_first);
	for (size_t i = 0; i < count; i++)
		add_row(&table, &rows[i]);
	putc('\n', out);
	table_print(&table, NULL, out);
	free(rows);
	free(summary);
}

static bool is_running(const struct job *job)
{
	for (size_t i = 0; i < job->process_count; i++)
		if (job->processes[i].state == PROCESS_RUNNING)
			return true;
	return false;
}

/* Ends with the job, so that a log of it does. */
static int show_plainly(struct top *top)
{
	bool told = false;

	for (;; sleep_ns(top->interval)) {
		if (!top_refresh(top)) {
			top_print(top, stdout);
			if (!is_running(&top->job))
				return EXIT_SUCCESS;
			putchar('\n');
		} else if (top->job.process_count || record_dir_each(top->dir, NULL, NULL)) {
			break;
		} else if (!told) {
			say("waiting for records in %s", top->dir);
			told = true;
		}
		if (fflush(stdout) || !--top->frames_left)
			return top->job.process_count ? EXIT_SUCCESS : EXIT_FAILURE;
	}
	/* Once more, aloud, to say what is wrong. */
	top->options.quiet = false;
	return top_refresh(top) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void take_option(struct top *top, int option, const char *text)
{
	char *end;
	double number = strtod(text, &end);
	int order = text_list_find("rank,bytes,latency,age", ',', text);

	if (option == 'd') {
		if (*end || !(number >= SHORTEST_INTERVAL_S && number <= LONGEST_INTERVAL_S))
			usage_error("--interval takes seconds from %g to %d, not '%s'",
				    SHORTEST_INTERVAL_S, LONGEST_INTERVAL_S, text);
		top->interval = (uint64_t)(number * NS_PER_S);
	} else if (option == 'n') {
		top->frames_left = strtoull(text, &end, 10);
		if (*end || !(number >= 1))
			usage_error("--count takes a whole number from 1, not '%s'", text);
	} else if (option == 's') {
		if (order < 0)
			usage_error("--sort takes rank, bytes, latency or age, not '%s'", text);
		top->order = order;
	} else {
		filter_add(&top->options.filter, option, text);
	}
}

static void free_top(struct top *top)
{
	size_t cursor = 0;
	struct row *row;

	while ((row = map_next(&top->earlier, &cursor)))
		free(row->totals.buckets);
	map_free_values(&top->earlier);
	job_free(&top->job);
	filter_free(&top->options.filter);
}

static int top_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "interval", required_argument, NULL, 'd' },
		{ "count", required_argument, NULL, 'n' },
		{ "sort", required_argument, NULL, 's' },
		{ "plain", no_argument, NULL, 'p' },
		FILTER_OPTIONS,
		{ 0 },
	};
	struct top top = {
		.options = { .quiet = true, .keep_latencies = true },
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
	top.dir = argv[optind];
	plain |= record_dir_each(top.dir, NULL, NULL) < 0;
	status = !plain && top_show_on_screen(&top) ? EXIT_SUCCESS : show_plainly(&top);
	free_top(&top);
	return status;
}

COMMAND(.name = "top", .summary = "watch a running job's ranks", .usage = usage, .main = top_main)

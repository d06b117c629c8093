/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/report/top.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/system/system.h"
#include "src/text/text.h"
#include "util/analysis/shares.h"
#include "util/command/quantity.h"
#include "util/model/pending.h"
#include "util/model/traffic.h"
#include "util/table/formats.h"
#include "util/views/profile.h"
#include "util/views/prose.h"

#define FINDINGS_SHOWN 3
#define RECENT_SAMPLES 300
#define RECENT_NS (3 * NS_PER_S)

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
	struct traffic totals;
	struct call_totals mpi_totals;
	struct call_totals mpi_rates;
	struct traffic rates; /* per second, and the percentiles of that time alone */
	/* Of the latest reading. */
	const struct process *process;
	uint64_t outstanding;
	uint64_t oldest;
	uint64_t since_poll;
	struct times recent;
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

static void find_percentiles(struct row *row, const struct traffic *now)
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
static void advance(struct row *row, const struct process *process, struct traffic *now,
		    struct call_totals mpi)
{
	const struct traffic *then = &row->totals;
	uint64_t ns = elapsed(row->duration, process->duration);

	if (!ns) {
		if (process->state != PROCESS_RUNNING) {
			row->rates = (struct traffic){ 0 };
			row->mpi_rates = (struct call_totals){ 0 };
		}
		return;
	}
	row->mpi_rates.count = rate(row->mpi_totals.count, mpi.count, ns);
	row->mpi_rates.sent_bytes = rate(row->mpi_totals.sent_bytes, mpi.sent_bytes, ns);
	row->mpi_totals = mpi;
	row->rates = (struct traffic){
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

static struct call_totals mpi_totals_of(const struct process_profile *profile)
{
	struct call_totals sum = { 0 };

	THREAD_EACH (thread, profile)
		for (size_t i = 0; i < thread->path_count; i++)
			call_totals_add(&sum, &thread->paths[i].calls);
	return sum;
}

int top_refresh(struct top *top)
{
	const struct job *job = &top->report.job;
	struct report report;

	if (report_load(&report, top->dir, &top->options, top->quiet))
		return -1;
	report_free(&top->report);
	top->report = report;
	for (size_t i = 0; i < job->process_count; i++)
		advance(map_intern(&top->earlier, identity_of(&job->processes[i]),
				   sizeof(struct row)),
			&job->processes[i], &job->processes[i].traffic,
			mpi_totals_of(&job->processes[i].profile));
	return 0;
}

static int highest_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return a->sort_key != b->sort_key ? compare_u64(b->sort_key, a->sort_key) :
					    a->process->rank - b->process->rank;
}

static struct times recent_times(const struct job *job, size_t process)
{
	const struct thread *thread = job->processes[process].profile.counted;

	if (!thread)
		return (struct times){ 0 };
	return process_times(
		job, process,
		elapsed(thread->is_exact ? RECENT_NS : RECENT_SAMPLES * slot_length(thread->level),
			thread->end),
		NULL, NULL);
}

static struct row row_of(const struct top *top, size_t index)
{
	const struct process *process = &top->report.job.processes[index];
	const struct backlog *backlog = &top->report.job.processes[index].backlog;
	struct row row = *(struct row *)map_get(&top->earlier, identity_of(process));

	row.process = process;
	row.recent = recent_times(&top->report.job, index);
	row.outstanding = outstanding_of(&top->report.job, index, &row.oldest);
	if (process->state == PROCESS_RUNNING && !backlog->blocked)
		row.since_poll = backlog->since_poll;
	if (top->order == BY_BYTES)
		row.sort_key = max_u64(row.mpi_rates.sent_bytes,
				       row.rates.transmitted_bytes + row.rates.received_bytes);
	else if (top->order == BY_LATENCY)
		row.sort_key = row.rates.p99;
	else if (top->order == BY_AGE)
		row.sort_key = row.oldest;
	return row;
}

static const struct column columns[] = {
	COLUMN(NULL, "rank", UNIT_PLAIN),
	COLUMN(NULL, "host", UNIT_TEXT),
	COLUMN(NULL, "state", UNIT_TEXT),
	COLUMN(NULL, "in MPI", UNIT_SHARE),
	COLUMN(NULL, "calls/s", UNIT_COUNT),
	COLUMN(NULL, "sent B/s", UNIT_BYTES),
	COLUMN(NULL, "tx/s", UNIT_COUNT),
	COLUMN(NULL, "tx B/s", UNIT_BYTES),
	COLUMN(NULL, "p50", UNIT_NS, .dash = true),
	COLUMN(NULL, "p99", UNIT_NS, .dash = true),
	COLUMN(NULL, "pending", UNIT_COUNT),
	COLUMN(NULL, "oldest", UNIT_NS, .dash = true),
	COLUMN(NULL, "rx/s", UNIT_COUNT),
	COLUMN(NULL, "rx B/s", UNIT_BYTES),
	COLUMN(NULL, "EAGAIN/s", UNIT_COUNT, .dash = true),
	COLUMN(NULL, "last poll", UNIT_NS, .dash = true),
	COLUMN(NULL, "comm", UNIT_SHARE),
	COLUMN(NULL, "wait", UNIT_SHARE),
};

static void add_process(struct rows *rows, const struct row *row, bool mpi, bool fabric)
{
	struct value communicating = as_share(times_communicating(&row->recent), row->recent.whole);

	ROW(rows, as_int(row->process->rank), as_text(row->process->host),
	    as_text(process_condition(row->process)), present_if(mpi, communicating),
	    present_if(mpi, as_uint(row->mpi_rates.count)),
	    present_if(mpi, as_uint(row->mpi_rates.sent_bytes)),
	    present_if(fabric, as_uint(row->rates.transmits)),
	    present_if(fabric, as_uint(row->rates.transmitted_bytes)),
	    present_if(fabric, as_uint(row->rates.p50)),
	    present_if(fabric, as_uint(row->rates.p99)),
	    present_if(fabric, as_uint(row->outstanding)), present_if(fabric, as_uint(row->oldest)),
	    present_if(fabric, as_uint(row->rates.receives)),
	    present_if(fabric, as_uint(row->rates.received_bytes)),
	    present_if(fabric, as_uint(row->rates.eagain)),
	    present_if(fabric, as_uint(row->since_poll)), present_if(!mpi, communicating),
	    present_if(!mpi, as_share(times_waiting(&row->recent), row->recent.whole)));
}

static void add_processes(struct rows *rows, const void *source)
{
	const struct top *top = source;
	const struct job *job = &top->report.job;
	struct row *sorted = must_calloc(job->process_count, sizeof(*sorted));
	bool has_fabric = job_has_fabric(job);
	size_t count = 0;

	for (size_t i = 0; i < job->process_count; i++)
		if (job_shows(job, &job->processes[i]))
			sorted[count++] = row_of(top, i);
	qsort(sorted, count, sizeof(*sorted), highest_first);
	for (const struct row *row = sorted; row < sorted + count; row++)
		add_process(rows, row, job->shares->is_exact, has_fabric);
	free(sorted);
}

static const struct table table = { COLUMNS(columns), .rows = add_processes };

void top_print(const struct top *top, FILE *out)
{
	const struct findings *findings = &top->report.findings;
	char *summary = job_summary(&top->report.job), *shares = profile_sentence(&top->report.job);

	fprintf(out, "%s\n", summary);
	if (shares)
		fprintf(out, "%s\n", shares);
	for (size_t i = 0, shown = 0; i < findings->count && shown < FINDINGS_SHOWN; i++) {
		if (findings->list[i]->cause)
			continue;
		print_bullet(findings->list[i]->text, out);
		shown++;
	}
	table_print_text(&top_sites_table, &top->report, NULL, out);
	putc('\n', out);
	table_print_text(&table, top, NULL, out);
	free(shares);
	free(summary);
}

/* Ends with the job, so that a log of it does. */
static int show_plainly(struct top *top)
{
	bool told = false;

	for (;; sleep_ns(top->interval)) {
		if (!top_refresh(top)) {
			top_print(top, stdout);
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
	/* Once more, aloud, to say what is wrong. */
	top->quiet = false;
	return top_refresh(top) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void take_option(struct top *top, int option, const char *text)
{
	static const struct quantity interval = { "seconds from 0.05 to 86400", QUANTITY_NS,
						  50 * NS_PER_MS, 86400 * NS_PER_S };
	static const struct quantity count = { "a whole number from 1", QUANTITY_COUNT, 1,
					       UINT64_MAX };
	int order = text_list_find("rank,bytes,latency,age", ',', text);

	if (option == 'd')
		top->interval = parse_quantity("interval", text, interval);
	else if (option == 'n')
		top->frames_left = parse_quantity("count", text, count);
	else if (option != 's')
		filter_add(&top->options.filter, option, text);
	else if (order >= 0)
		top->order = order;
	else
		usage_error("--sort takes rank, bytes, latency or age, not '%s'", text);
}

static void free_top(struct top *top)
{
	size_t cursor = 0;
	struct row *row;

	while ((row = map_next(&top->earlier, &cursor)))
		free(row->totals.buckets);
	map_free_values(&top->earlier);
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
	top.dir = argv[optind];
	plain |= !has_terminal() || record_dir_each(top.dir, NULL, NULL) < 0;
	status = !plain && top_show_on_screen(&top) ? EXIT_SUCCESS : show_plainly(&top);
	free_top(&top);
	return status;
}

COMMAND(.name = "top", .summary = "watch a running job's ranks", .usage = usage, .main = top_main)

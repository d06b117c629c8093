/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The report in Prometheus's text format. The number of series does not grow with the ranks. */

#include <stdlib.h>
#include <string.h>

#include "util/report/ops.h"
#include "util/report/pending.h"
#include "util/report/ports.h"
#include "util/report/rules.h"

/* Bounds are 256 ns times the powers of four, which are also bounds of our own buckets. */
#define FIRST_BOUND_NS 256
#define BOUND_COUNT 14

struct exporter {
	const struct job *job;
	FILE *out;
	char *job_id;
	const char *name; /* of the family being written */
};

#define LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static void begin_family(struct exporter *exporter, const char *name, const char *type,
			 const char *help)
{
	exporter->name = name;
	fprintf(exporter->out, "# HELP fiscope_%s %s\n# TYPE fiscope_%s %s\n", name, help, name,
		type);
}

/* Text from records has no line breaks, and is valid UTF-8. */
static void write_label(const char *name, const char *value, FILE *out)
{
	fprintf(out, "%s=\"", name);
	for (; *value; value++) {
		if (*value == '"' || *value == '\\')
			putc('\\', out);
		putc(*value, out);
	}
	putc('"', out);
}

/* labels holds names and values in turn. */
static void write_sample(const struct exporter *exporter, const char *suffix,
			 const char *const *labels, double value)
{
	fprintf(exporter->out, "fiscope_%s%s{", exporter->name, suffix);
	write_label("job_id", exporter->job_id, exporter->out);
	for (; *labels; labels += 2) {
		putc(',', exporter->out);
		write_label(labels[0], labels[1], exporter->out);
	}
	fprintf(exporter->out, "} %.16g\n", value);
}

static void write_count(const struct exporter *exporter, const char *const *labels, uint64_t count)
{
	write_sample(exporter, "", labels, (double)count);
}

static void write_seconds(const struct exporter *exporter, const char *const *labels, uint64_t ns)
{
	write_sample(exporter, "", labels, (double)ns / NS_PER_S);
}

static void write_job(struct exporter *exporter)
{
	static const char *const conditions[] = { "running", "stopped", "exited", "killed" };
	const struct job *job = exporter->job;
	const struct process *first = &job->processes[job->by_rank[0]];

	begin_family(exporter, "job_info", "gauge", "The command and provider of the first rank.");
	write_count(exporter, LABELS("command", first->command, "provider", first->provider), 1);
	begin_family(exporter, "job_start_time_seconds", "gauge", "When the first rank started.");
	write_seconds(exporter, LABELS(NULL), job->start);
	begin_family(exporter, "job_duration_seconds", "gauge",
		     "From then to the last sign of life.");
	write_seconds(exporter, LABELS(NULL), elapsed(job->start, job->end));
	begin_family(exporter, "processes", "gauge", "Processes with a record, by state.");
	for (size_t kind = 0; kind < ARRAY_SIZE(conditions); kind++) {
		size_t count = 0;

		for (size_t i = 0; i < job->process_count; i++)
			count += job_shows(job, &job->processes[i]) &&
				 !strcmp(process_condition(&job->processes[i]), conditions[kind]);
		write_count(exporter, LABELS("state", conditions[kind]), count);
	}
}

static int by_id(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void write_findings(struct exporter *exporter)
{
	const struct job *job = exporter->job;
	const char **ids = must_calloc(job->finding_count, sizeof(*ids));

	for (size_t i = 0; i < job->finding_count; i++)
		ids[i] = job->findings[i].id;
	qsort(ids, job->finding_count, sizeof(*ids), by_id);
	begin_family(exporter, "findings", "gauge", "Findings of the report, by id.");
	for (size_t first = 0, end = 0; first < job->finding_count; first = end) {
		while (end < job->finding_count && !strcmp(ids[end], ids[first]))
			end++;
		write_count(exporter, LABELS("id", ids[first]), end - first);
	}
	free(ids);
}

static bool is_exported(const struct op_stats *op)
{
	return !op->inner && strcmp(fiscope_op_name(op->code), "unknown") != 0 &&
	       (fiscope_op_is_transfer(op->code) ||
		fiscope_op_traits(op->code) & (FISCOPE_POLL | FISCOPE_REGISTERS));
}

/* member is an offset in struct stats. Operations with any of the traits shunned are left out. */
static void write_op_counts(struct exporter *exporter, size_t member, unsigned int shunned)
{
	const struct ops *ops = exporter->job->ops;

	for (size_t i = 0; i < ops->count; i++) {
		const struct op_stats *op = ops->list[i];

		if (is_exported(op) && !(fiscope_op_traits(op->code) & shunned))
			write_count(
				exporter, LABELS("op", fiscope_op_name(op->code)),
				*(const uint64_t *)(const void *)((const char *)&op->all + member));
	}
}

static void write_ops(struct exporter *exporter)
{
	const struct ops *ops = exporter->job->ops;

	begin_family(exporter, "operations_total", "counter", "Calls that were accepted.");
	write_op_counts(exporter, offsetof(struct stats, tally.count), 0);
	begin_family(exporter, "bytes_total", "counter", "Bytes sent, registered, or arrived.");
	write_op_counts(exporter, offsetof(struct stats, tally.bytes), FISCOPE_POLL | FISCOPE_RECV);
	for (size_t i = 0; i < ops->count; i++) {
		const struct op_stats *op = ops->list[i];

		if (is_exported(op) && is_receive(op->code) && !op->all.lengths_unknown)
			write_count(exporter, LABELS("op", fiscope_op_name(op->code)),
				    op->all.tally.received);
	}
	begin_family(exporter, "eagain_total", "counter", "Calls refused with -FI_EAGAIN.");
	write_op_counts(exporter, offsetof(struct stats, eagain), FISCOPE_POLL);
	begin_family(exporter, "errors_total", "counter", "Failed calls and error completions.");
	write_op_counts(exporter, offsetof(struct stats, errors), 0);
}

static void write_histogram(const struct exporter *exporter, const char *op,
			    const struct histogram *histogram)
{
	uint64_t bound = FIRST_BOUND_NS, below = 0;
	unsigned int bucket = 0;
	char limit[32];

	for (int i = 0; i < BOUND_COUNT; i++, bound *= 4) {
		for (; bucket < histogram_bucket(bound); bucket++)
			below += histogram->weights[bucket];
		snprintf(limit, sizeof(limit), "%.12g", (double)bound / NS_PER_S);
		write_sample(exporter, "_bucket", LABELS("op", op, "le", limit), (double)below);
	}
	write_sample(exporter, "_bucket", LABELS("op", op, "le", "+Inf"),
		     (double)histogram->weight);
	write_sample(exporter, "_sum", LABELS("op", op), histogram->weighted_sum / NS_PER_S);
	write_sample(exporter, "_count", LABELS("op", op), (double)histogram->weight);
}

static void write_histograms(const struct exporter *exporter, enum metric metric)
{
	for (size_t i = 0; i < exporter->job->ops->count; i++) {
		const struct op_stats *op = exporter->job->ops->list[i];
		const struct histogram *histogram =
			metric == METRIC_CALL ? op->all.call : op->all.completion;

		if (is_exported(op) && histogram)
			write_histogram(exporter, fiscope_op_name(op->code), histogram);
	}
}

static void write_pending(struct exporter *exporter)
{
	uint64_t oldest, count = outstanding_in_job(exporter->job, &oldest);

	begin_family(exporter, "pending_operations", "gauge", "Transfers that are outstanding.");
	write_count(exporter, LABELS(NULL), count);
	begin_family(exporter, "oldest_pending_seconds", "gauge",
		     "Age of the oldest of them outside receive pools.");
	write_seconds(exporter, LABELS(NULL), oldest);
}

static void write_ports(struct exporter *exporter)
{
	const struct ports *ports = exporter->job->ports;

	begin_family(exporter, "port_events_total", "counter",
		     "Rise of a port counter, which the whole host shares, during the job.");
	for (size_t i = 0; i < ports->count; i++) {
		const struct port_counter *counter = ports->list[i];
		struct words port = words_of_count(counter->span.port);

		if (change_of(counter))
			write_count(exporter,
				    LABELS("host", counter->host, "device", counter->span.device,
					   "port", port.text, "counter", counter->span.name),
				    change_of(counter));
	}
}

static void write_rules(struct exporter *exporter)
{
	struct reported_rule *const *list = exporter->job->rules->list;
	size_t count = exporter->job->rules->count;

	begin_family(exporter, "traffic_altered", "gauge", "1 if flow rules altered the traffic.");
	write_count(exporter, LABELS(NULL), !!rules_warning(exporter->job));
	begin_family(exporter, "rule_install_seconds", "gauge",
		     "The slowest install of a flow rule.");
	for (size_t i = 0; i < count; i++)
		write_seconds(exporter,
			      LABELS("rule", list[i]->name, "backend", list[i]->backend, "status",
				     rule_status(list[i])),
			      list[i]->install_ns);
	begin_family(exporter, "rule_hits_total", "counter", "Hits on a flow rule.");
	for (size_t i = 0; i < count; i++)
		write_count(exporter, LABELS("rule", list[i]->name), list[i]->hits);
	begin_family(exporter, "rule_bytes_total", "counter", "Bytes of those hits.");
	for (size_t i = 0; i < count; i++)
		write_count(exporter, LABELS("rule", list[i]->name), list[i]->bytes);
}

void job_print_prometheus(const struct job *job, FILE *out)
{
	const struct process *first = &job->processes[job->by_rank[0]];
	struct exporter exporter = { .job = job, .out = out };

	/* The collector refuses two files that hold the same series. */
	exporter.job_id = *first->job ? must_format("%s", first->job) :
					must_format("%s-%d", first->host, first->pid);
	write_job(&exporter);
	write_findings(&exporter);
	write_ops(&exporter);
	begin_family(&exporter, "call_seconds", "histogram", "Time inside a call.");
	write_histograms(&exporter, METRIC_CALL);
	begin_family(&exporter, "completion_seconds", "histogram", "Time from post to completion.");
	write_histograms(&exporter, METRIC_COMPLETION);
	write_pending(&exporter);
	write_ports(&exporter);
	write_rules(&exporter);
	free(exporter.job_id);
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These tables serve jobs on GPUs: traffic by NIC, writes from peers, and registered memory. */

#include "util/model/rails.h"

#include <stdlib.h>

#include "util/model/memories.h"
#include "util/model/targets.h"
#include "util/views/tables.h"

#define MAX_ROWS 16

#define RAIL_COLUMNS(COLUMN)                                                                     \
	COLUMN(rank, "rank", UNIT_PLAIN | KEY, job_of(source)->processes[row->process].rank)     \
	COLUMN(provider, NULL, UNIT_TEXT | KEY, row->provider)                                   \
	COLUMN(name, "rail", UNIT_TEXT | KEY, row->name)                                         \
	COLUMN(transmits, "transmits", UNIT_COUNT | TOTAL, row->transmits.count)                 \
	COLUMN(transmitted_bytes, "bytes", UNIT_BYTES | TOTAL, row->transmits.bytes)             \
	COLUMN(share, "share", UNIT_SHARE, as_share(row->transmits.bytes, row->siblings_bytes))  \
	COLUMN(mean_completion_ns, "mean time", UNIT_NS,                                         \
	       KNOWN_IF(row->latency_weight, row->latency_sum / row->latency_weight))            \
	COLUMN(receives, "receives", UNIT_COUNT | TOTAL | DASH | MINOR, row->receives.completed) \
	COLUMN(received_bytes, "received", UNIT_BYTES | TOTAL | DASH,                            \
	       KNOWN_IF(!row->lengths_unknown, row->receives.received))                          \
	COLUMN(announced_writes, "writes announced", UNIT_COUNT | TOTAL | DASH | MINOR,          \
	       row->remote_writes)                                                               \
	COLUMN(clock_ns, NULL, UNIT_NS | CLOCK | EXTRA,                                          \
	       clock_of(job_of(source), &job_of(source)->processes[row->process]))
DEFINE_COLUMNS(rail_columns, struct rail, RAIL_COLUMNS);

static void add_rails(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t i = 0; i < job->rails->count; i++) {
		const struct rail *rail = job->rails->list[i];

		if (job_shows(job, &job->processes[rail->process]) &&
		    (!rows->for_text || rail->siblings > 1))
			rows_add(rows, rail);
	}
}

const struct table rails_table = {
	.name = "rails",
	.title = "Traffic by rail",
	.columns = &rail_columns,
	.rows = add_rails,
	.most_rows = MAX_ROWS,
	.metrics = METRICS(METRIC("rail_transmitted_bytes_total", "transmitted_bytes",
				  "Bytes of the transfers that a rank started on one NIC.",
				  PICK("rank", "name=rail"))),
};

#define TARGET_COLUMNS(COLUMN)                                                           \
	COLUMN(rank, "into rank", UNIT_PLAIN | KEY, row->rank)                           \
	COLUMN(writes, "writes", UNIT_COUNT | TOTAL, KNOWN_IF(row->writes, row->writes)) \
	COLUMN(bytes, "bytes", UNIT_BYTES | TOTAL, KNOWN_IF(row->writes, row->bytes))    \
	COLUMN(announced, "announced by a completion", UNIT_COUNT | TOTAL,               \
	       KNOWN_IF(row->counts_announced, row->announced))
DEFINE_COLUMNS(target_columns, struct target, TARGET_COLUMNS);

static void add_targets(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t i = 0; i < job->targets->count; i++) {
		const struct process *process = job_process_of(job, job->targets->list[i]->rank);

		/* Announced writes that no record has posted came from outside the job. */
		if (!process || job_shows(job, process))
			rows_add(rows, job->targets->list[i]);
	}
}

const struct table remote_writes_table = {
	.name = "remote_writes",
	.title = "Writes from peers",
	.columns = &target_columns,
	.rows = add_targets,
	.most_rows = MAX_ROWS,
};

struct memory_row {
	struct record_memory sum;
	int *ranks;
	size_t rank_count;
};

static struct value as_iface(uint32_t iface)
{
	static const char *const names[] = { "host", "cuda", "rocr", "ze", "neuron", "synapseai" };

	return iface < ARRAY_SIZE(names) ? as_text(names[iface]) : as_format("iface %u", iface);
}

#define MEMORY_COLUMNS(COLUMN)                                                             \
	COLUMN(iface, "memory", UNIT_TEXT | KEY, as_iface(row->sum.iface))                 \
	COLUMN(device, "device", UNIT_PLAIN | KEY,                                         \
	       KNOWN_IF(row->sum.iface != FI_HMEM_SYSTEM, as_int(row->sum.device)))        \
	COLUMN(ranks, "ranks", UNIT_TEXT, as_ranks(row->ranks, row->rank_count))           \
	COLUMN(registrations, "registrations", UNIT_COUNT | TOTAL, row->sum.registrations) \
	COLUMN(bytes, "bytes", UNIT_BYTES | TOTAL, row->sum.bytes)
DEFINE_COLUMNS(memory_columns, struct memory_row, MEMORY_COLUMNS);

static void add_memories(struct rows *rows, const void *report)
{
	const struct memories *memories = job_of(report)->memories;

	for (size_t i = 0;
	     i < memories->count && (memories->has_device_memory || !rows->for_text);) {
		struct memory_row row = { .sum.iface = memories->uses[i].totals.iface,
					  .sum.device = memories->uses[i].totals.device };

		for (; i < memories->count && memories->uses[i].totals.iface == row.sum.iface &&
		       memories->uses[i].totals.device == row.sum.device;
		     i++) {
			row.sum.registrations += memories->uses[i].totals.registrations;
			row.sum.bytes += memories->uses[i].totals.bytes;
			if (!row.rank_count ||
			    row.ranks[row.rank_count - 1] != memories->uses[i].rank)
				*PUSH(row.ranks, row.rank_count) = memories->uses[i].rank;
		}
		rows_add(rows, &row);
		free(row.ranks);
	}
}

const struct table memory_table = {
	.name = "memory",
	.title = "Registrations by kind of memory",
	.columns = &memory_columns,
	.rows = add_memories,
	.most_rows = MAX_ROWS,
};

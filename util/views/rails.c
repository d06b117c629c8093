/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What jobs on GPUs ask: traffic by NIC, writes from peers, and whose memory is registered. */

#include "util/model/rails.h"

#include <stdlib.h>

#include "util/model/memories.h"
#include "util/model/targets.h"
#include "util/views/tables.h"

#define MOST_ROWS 16

static const struct column rail_columns[] = {
	COLUMN("rank", "rank", UNIT_PLAIN),
	COLUMN("provider", NULL, UNIT_TEXT),
	COLUMN("name", "rail", UNIT_TEXT),
	COLUMN("transmits", "transmits", UNIT_COUNT),
	COLUMN("transmitted_bytes", "bytes", UNIT_BYTES),
	COLUMN("share", "share", UNIT_SHARE),
	COLUMN("mean_completion_ns", "mean time", UNIT_NS),
	COLUMN("receives", "receives", UNIT_COUNT, .dash = true),
	COLUMN("received_bytes", "received", UNIT_BYTES, .dash = true),
	COLUMN("announced_writes", "writes announced", UNIT_COUNT, .dash = true),
};

static void add_rails(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t i = 0; i < job->rails->count; i++) {
		const struct rail *rail = job->rails->list[i];
		const struct process *process = &job->processes[rail->process];

		if (!job_shows(job, process) || (rows->for_people && rail->siblings < 2))
			continue;
		ROW(rows, as_int(process->rank), as_text(rail->provider), as_text(rail->name),
		    as_uint(rail->transmits.count), as_uint(rail->transmits.bytes),
		    known_if(rail->siblings_bytes,
			     as_real((double)rail->transmits.bytes /
				     (double)max_u64(rail->siblings_bytes, 1))),
		    known_if(rail->latency_weight,
			     as_uint(rail->latency_sum / max_u64(rail->latency_weight, 1))),
		    as_uint(rail->receives.completed),
		    known_if(!rail->lengths_unknown, as_uint(rail->receives.received)),
		    as_uint(rail->remote_writes));
	}
}

static const struct family rail_families[] = {
	{ "rail_transmitted_bytes_total", "transmitted_bytes", "rank,rail=name",
	  "Bytes of the transfers that a rank started on one NIC." },
};

const struct table rails_table = {
	.name = "rails",
	.title = "Traffic by rail",
	COLUMNS(rail_columns),
	.rows = add_rails,
	.most_rows = MOST_ROWS,
	FAMILIES(rail_families),
};

static const struct column target_columns[] = {
	COLUMN("rank", "into rank", UNIT_PLAIN),
	COLUMN("writes", "writes", UNIT_COUNT),
	COLUMN("bytes", "bytes", UNIT_BYTES),
	COLUMN("announced", "announced by a completion", UNIT_COUNT),
};

static void add_targets(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t i = 0; i < job->targets->count; i++) {
		const struct target *target = job->targets->list[i];
		const struct process *process = job_process_of(job, target->rank);

		/* Announced writes that no record has posted came from outside the job. */
		if (!process || job_shows(job, process))
			ROW(rows, as_int(target->rank),
			    known_if(target->writes, as_uint(target->writes)),
			    known_if(target->writes, as_uint(target->bytes)),
			    known_if(target->counts_announced, as_uint(target->announced)));
	}
}

const struct table remote_writes_table = {
	.name = "remote_writes",
	.title = "Writes from peers",
	COLUMNS(target_columns),
	.rows = add_targets,
	.most_rows = MOST_ROWS,
};

static const struct column memory_columns[] = {
	COLUMN("iface", "memory", UNIT_TEXT), COLUMN("device", "device", UNIT_PLAIN),
	COLUMN("ranks", "ranks", UNIT_TEXT),  COLUMN("registrations", "registrations", UNIT_COUNT),
	COLUMN("bytes", "bytes", UNIT_BYTES),
};

static struct phrase phrase_iface(uint32_t iface)
{
	static const char *const names[] = { "host", "cuda", "rocr", "ze", "neuron", "synapseai" };
	struct phrase phrase = { "" };

	if (iface < ARRAY_SIZE(names))
		phrase_append(&phrase, "%s", names[iface]);
	else
		phrase_append(&phrase, "iface %u", iface);
	return phrase;
}

static void add_memories(struct rows *rows, const void *report)
{
	const struct memories *memories = job_of(report)->memories;
	int *ranks = must_calloc(memories->count + 1, sizeof(*ranks));

	for (size_t i = 0;
	     i < memories->count && (memories->has_device_memory || !rows->for_people);) {
		struct record_memory sum = { .iface = memories->uses[i].totals.iface,
					     .device = memories->uses[i].totals.device };
		size_t count = 0;

		for (; i < memories->count && memories->uses[i].totals.iface == sum.iface &&
		       memories->uses[i].totals.device == sum.device;
		     i++) {
			sum.registrations += memories->uses[i].totals.registrations;
			sum.bytes += memories->uses[i].totals.bytes;
			if (!count || ranks[count - 1] != memories->uses[i].rank)
				ranks[count++] = memories->uses[i].rank;
		}
		ROW(rows, as_text(phrase_iface(sum.iface).text),
		    known_if(sum.iface != FI_HMEM_SYSTEM, as_int(sum.device)),
		    as_ranks(ranks, count), as_uint(sum.registrations), as_uint(sum.bytes));
	}
	free(ranks);
}

const struct table memory_table = {
	.name = "memory",
	.title = "Registrations by kind of memory",
	COLUMNS(memory_columns),
	.rows = add_memories,
	.most_rows = MOST_ROWS,
};

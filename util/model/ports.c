/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/ports.h"

#include <stdlib.h>
#include <string.h>

static void merge(struct job *job, const struct record *record, size_t process)
{
	struct ports *ports = job->ports;

	RECORD_EACH (record_port_counter, block, record->header, BLOCK_PORT_COUNTER) {
		struct port_counter *counter;
		char *name;

		/* Release 1 recorded gauges, whose change means nothing. */
		if (nic_counter_kind(block->name) == NIC_COUNTER_GAUGE)
			continue;
		name = must_format("%s/%s/%u/%s", record->header->host, block->device,
				   (unsigned int)block->port, block->name);
		counter = map_intern(&ports->by_name, hash_bytes(name, strlen(name)),
				     sizeof(*counter));
		if (!counter->host) {
			*counter = (struct port_counter){ job->processes[process].host, *block,
							  nic_counter_kind(block->name) };
			*PUSH(ports->list, ports->count) = counter;
		}
		counter->span.first = min_u64(counter->span.first, block->first);
		counter->span.last = max_u64(counter->span.last, block->last);
		free(name);
	}
}

static int by_place_and_name(const void *left, const void *right)
{
	const struct port_counter *a = *(struct port_counter *const *)left;
	const struct port_counter *b = *(struct port_counter *const *)right;
	int order = strverscmp(a->host, b->host);

	order = order ? order : strverscmp(a->span.device, b->span.device);
	order = order ? order : compare_u64(a->span.port, b->span.port);
	return order ? order : strcmp(a->span.name, b->span.name);
}

static void finish(struct job *job)
{
	if (job->ports->count)
		qsort(job->ports->list, job->ports->count, sizeof(*job->ports->list),
		      by_place_and_name);
}

static void free_ports(struct job *job)
{
	free(job->ports->list);
	map_free_values(&job->ports->by_name);
}

const struct part ports_part = {
	.size = sizeof(struct ports),
	.merge = merge,
	.finish = finish,
	.free = free_ports,
};

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/nics.h"

#include <stdlib.h>
#include <string.h>

#include "src/nic/scan.h"

#define MASK_BITS 64

static bool is_used(const struct record_port *port, const struct record_header *header,
		    const struct process *process)
{
	RECORD_EACH (record_domain, domain, header, BLOCK_DOMAIN)
		if (domain->carried && nic_has_domain(port->device, domain->name))
			return true;
	return nic_has_domain(port->device, process->domain);
}

/* Ports that were only probed are left out, if the domains' names tell which those are. */
static void merge(struct job *job, const struct record *record, size_t index)
{
	struct nics *nics = job->nics;
	const struct process *process = &job->processes[index];
	bool named = false;

	RECORD_EACH (record_port, port, record->header, BLOCK_PORT)
		named |= is_used(port, record->header, process);
	RECORD_EACH (record_port, port, record->header, BLOCK_PORT)
		if (!named || is_used(port, record->header, process))
			*PUSH(nics->uses, nics->count) = (struct nic_use){ process, *port };
}

int nic_uses_by_host(const struct nic_use *a, const struct nic_use *b)
{
	return strverscmp(a->process->host, b->process->host);
}

int nic_uses_by_device(const struct nic_use *a, const struct nic_use *b)
{
	int order = nic_uses_by_host(a, b);

	return order ? order : strverscmp(a->port.device, b->port.device);
}

int nic_uses_by_port(const struct nic_use *a, const struct nic_use *b)
{
	int order = nic_uses_by_device(a, b);

	return order ? order : compare_u64(a->port.port, b->port.port);
}

static int by_port_and_rank(const void *left, const void *right)
{
	const struct nic_use *a = left, *b = right;
	int order = nic_uses_by_port(a, b);

	return order ? order : compare_u64((uint64_t)a->process->rank, (uint64_t)b->process->rank);
}

size_t nic_run_length(const struct nics *nics, size_t first,
		      int (*compare)(const struct nic_use *a, const struct nic_use *b))
{
	size_t end = first + 1;

	while (end < nics->count && !compare(&nics->uses[first], &nics->uses[end]))
		end++;
	return end - first;
}

bool nic_knows_locality(const struct record_port *port)
{
	return port->numa_node >= 0 && port->numa_node < MASK_BITS && port->process_nodes;
}

bool nic_is_remote(const struct record_port *port)
{
	return nic_knows_locality(port) && !(port->process_nodes >> port->numa_node & 1);
}

static void finish(struct job *job)
{
	struct nics *nics = job->nics;

	if (nics->count)
		qsort(nics->uses, nics->count, sizeof(*nics->uses), by_port_and_rank);
}

static void free_nics(struct job *job)
{
	free(job->nics->uses);
}

const struct part nics_part = {
	.size = sizeof(struct nics),
	.merge = merge,
	.finish = finish,
	.free = free_nics,
};

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which NIC each rank used, and whether it was a good choice. */

#include <stdlib.h>

#include "src/nic/scan.h"
#include "util/report/job.h"
#include "util/table.h"

#define MASK_BITS 64

/* One process on one port. */
struct use {
	size_t index;
	const struct process *process; /* set once the processes no longer move */
	struct record_port port;
};

struct nics {
	struct use *uses; /* by host, port and rank */
	size_t count;
};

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
	struct nics *nics = job->nics = job->nics ? job->nics : must_calloc(1, sizeof(*nics));
	const struct process *process = &job->processes[index];
	bool named = false;

	RECORD_EACH (record_port, port, record->header, BLOCK_PORT)
		named |= is_used(port, record->header, process);
	RECORD_EACH (record_port, port, record->header, BLOCK_PORT)
		if (!named || is_used(port, record->header, process))
			*PUSH(nics->uses, nics->count) = (struct use){ index, NULL, *port };
}

static int by_host(const struct use *a, const struct use *b)
{
	return strverscmp(a->process->host, b->process->host);
}

static int by_device(const struct use *a, const struct use *b)
{
	int order = by_host(a, b);

	return order ? order : strverscmp(a->port.device, b->port.device);
}

static int by_port(const struct use *a, const struct use *b)
{
	int order = by_device(a, b);

	return order ? order : compare_u64(a->port.port, b->port.port);
}

static int by_port_and_rank(const void *left, const void *right)
{
	const struct use *a = left, *b = right;
	int order = by_port(a, b);

	return order ? order : compare_u64((uint64_t)a->process->rank, (uint64_t)b->process->rank);
}

/* How many uses, from this one on, the comparison cannot tell apart. */
static size_t run_length(const struct nics *nics, size_t first,
			 int (*compare)(const struct use *a, const struct use *b))
{
	size_t end = first + 1;

	while (end < nics->count && !compare(&nics->uses[first], &nics->uses[end]))
		end++;
	return end - first;
}

static bool knows_locality(const struct record_port *port)
{
	return port->numa_node >= 0 && port->numa_node < MASK_BITS && port->process_nodes;
}

static bool is_remote(const struct record_port *port)
{
	return knows_locality(port) && !(port->process_nodes >> port->numa_node & 1);
}

static void find_remote(struct job *job)
{
	bool *counted = must_calloc(job->process_count, sizeof(*counted));
	const struct use *example = NULL;
	size_t ranks = 0;

	for (size_t i = 0; i < job->nics->count; i++) {
		const struct use *use = &job->nics->uses[i];

		if (!is_remote(&use->port) || counted[use->index])
			continue;
		counted[use->index] = true;
		ranks++;
		example = example ? example : use;
	}
	free(counted);
	if (example)
		job_add_finding(
			job, "remote-nic",
			"%zu rank%s a NIC on a remote NUMA node: rank %d on %s runs on node %d, "
			"and %s is on node %d. Wrap each rank in 'fiscope run --nic numa=local', or "
			"bind it nearer to its NIC.",
			ranks, ranks == 1 ? " uses" : "s use", example->process->rank,
			example->process->host, __builtin_ctzll(example->port.process_nodes),
			example->port.device, example->port.numa_node);
}

static void find_crowding(struct job *job)
{
	const struct nics *nics = job->nics;
	size_t hosts = 0, example_ranks = 0, example_idle = 0;
	const struct use *example = NULL;

	for (size_t i = 0, uses; i < nics->count; i += uses) {
		size_t ranks = run_length(nics, i, by_port), ports;

		uses = run_length(nics, i, by_host);
		ports = uses / ranks;
		if (ranks < 2 || run_length(nics, i, by_device) < uses ||
		    nics->uses[i].port.node_ports <= ports || hosts++)
			continue;
		example = &nics->uses[i];
		example_ranks = ranks;
		example_idle = example->port.node_ports - ports;
	}
	if (example)
		job_add_finding(
			job, "crowded-nic",
			"On %zu host%s all ranks crowd onto one NIC: the %zu on %s use %s, and leave "
			"%zu other active port%s idle. Wrap each rank in 'fiscope run --nic "
			"numa=local' to spread them.",
			hosts, hosts == 1 ? "" : "s", example_ranks, example->process->host,
			example->port.device, example_idle, example_idle == 1 ? "" : "s");
}

static void finish(struct job *job)
{
	struct nics *nics = job->nics;

	if (!nics->count)
		return;
	for (size_t i = 0; i < nics->count; i++)
		nics->uses[i].process = &job->processes[nics->uses[i].index];
	qsort(nics->uses, nics->count, sizeof(*nics->uses), by_port_and_rank);
	find_remote(job);
	find_crowding(job);
}

/* "0-3,8" */
static void add_ranks_cell(struct table *table, const struct use *uses, size_t count)
{
	char *text = NULL;
	size_t len;
	FILE *list = must_exist(open_memstream(&text, &len));

	for (size_t i = 0, last; i < count; i = last + 1) {
		for (last = i; last + 1 < count; last++)
			if (uses[last + 1].process->rank - 1 > uses[last].process->rank)
				break;
		fprintf(list, "%s%d", i ? "," : "", uses[i].process->rank);
		if (uses[last].process->rank > uses[i].process->rank)
			fprintf(list, "-%d", uses[last].process->rank);
	}
	fclose(list);
	table_text(table, must_exist(text));
	free(text);
}

static void print_text(const struct job *job, FILE *out)
{
	struct table table = TABLE("<host", "<port", "NUMA node", "<ranks");

	for (size_t i = 0, ranks; i < job->nics->count; i += ranks) {
		const struct use *use = &job->nics->uses[i];

		ranks = run_length(job->nics, i, by_port);
		table_text(&table, use->process->host);
		table_cell(&table, "%s/%u", use->port.device, use->port.port);
		if (use->port.numa_node >= 0)
			table_cell(&table, "%d", use->port.numa_node);
		else
			table_text(&table, "-");
		add_ranks_cell(&table, use, ranks);
	}
	table_print(&table, "NICs", out);
}

static void print_json(const struct job *job, struct json *json)
{
	json_open_array(json, "nics");
	for (size_t i = 0; i < job->nics->count; i++) {
		const struct use *use = &job->nics->uses[i];

		json_open_object(json, NULL);
		json_int(json, "rank", use->process->rank);
		json_string(json, "host", use->process->host);
		json_string(json, "name", use->port.device);
		json_uint(json, "port", use->port.port);
		if (use->port.numa_node >= 0)
			json_int(json, "numa", use->port.numa_node);
		else
			json_null(json, "numa");
		if (knows_locality(&use->port))
			json_bool(json, "local", !is_remote(&use->port));
		else
			json_null(json, "local");
		json_close_object(json);
	}
	json_close_array(json);
}

static void free_nics(struct job *job)
{
	if (job->nics)
		free(job->nics->uses);
	free(job->nics);
}

const struct section nics_section = {
	.merge = merge,
	.finish = finish,
	.text = print_text,
	.json = print_json,
	.free = free_nics,
};

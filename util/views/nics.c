/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These tables have the NICs that ranks used, and the counters of their ports. */

#include <stdlib.h>

#include "util/model/nics.h"
#include "util/model/ports.h"
#include "util/views/tables.h"

#define MAX_ROWS 16

static struct value as_port(const char *device, uint64_t port)
{
	struct phrase name = { "" };

	phrase_append(&name, "%s/%u", device, (unsigned int)port);
	return SHOWN_AS(name.text, port);
}

/* A row is one process's use of a port, or consecutive uses of the same port. */
struct use_row {
	const struct nic_use *use;
	size_t count;
};

static struct value as_users(const struct use_row *row)
{
	int *ranks = must_calloc(row->count, sizeof(*ranks));
	struct value value;

	for (size_t i = 0; i < row->count; i++)
		ranks[i] = row->use[i].process->rank;
	value = as_ranks(ranks, row->count);
	free(ranks);
	return value;
}

#define USE_COLUMNS(COLUMN)                                                                        \
	COLUMN(rank, "rank", UNIT_PLAIN | KEY, row->use->process->rank)                            \
	COLUMN(host, "host", UNIT_TEXT, row->use->process->host)                                   \
	COLUMN(name, NULL, UNIT_TEXT | KEY, row->use->port.device)                                 \
	COLUMN(port, "port", UNIT_TEXT | KEY, as_port(row->use->port.device, row->use->port.port)) \
	COLUMN(numa, "NUMA node", UNIT_PLAIN,                                                      \
	       KNOWN_IF(row->use->port.numa_node >= 0, row->use->port.numa_node))                  \
	COLUMN(local, NULL, UNIT_BOOL,                                                             \
	       KNOWN_IF(nic_knows_locality(&row->use->port), !nic_is_remote(&row->use->port)))     \
	COLUMN(ranks, NULL, UNIT_TEXT | EXTRA, as_users(row))
DEFINE_COLUMNS(use_columns, struct use_row, USE_COLUMNS);

static void add_uses(struct rows *rows, const void *report)
{
	const struct nics *nics = job_of(report)->nics;

	for (size_t i = 0, count; i < nics->count; i += count) {
		count = rows->table == &nic_ports_table ?
				nic_run_length(nics, i, nic_uses_by_port) :
				1;
		rows_add(rows, &(struct use_row){ &nics->uses[i], count });
	}
}

const struct table nics_table = { .name = "nics", .columns = &use_columns, .rows = add_uses };

const struct table nic_ports_table = {
	.title = "NICs",
	.columns = &use_columns,
	.rows = add_uses,
	.pick = PICK("host", "port", "numa", "ranks=ranks"),
	.most_rows = MAX_ROWS,
};

static struct value as_change(const struct port_counter *counter)
{
	struct phrase bytes = { "" };

	if (counter->kind != NIC_COUNTER_BYTES && counter->kind != NIC_COUNTER_WORDS)
		return as_uint(change_of(counter));
	phrase_append(&bytes, "%s%s", counts_bytes(counter) ? "" : "over ",
		      format_bytes(bytes_of(counter)).text);
	return SHOWN_AS(bytes.text, change_of(counter));
}

#define COUNTER_COLUMNS(COLUMN)                                                          \
	COLUMN(host, "host", UNIT_TEXT | KEY, row->host)                                 \
	COLUMN(device, NULL, UNIT_TEXT | KEY, row->span.device)                          \
	COLUMN(port, "port", UNIT_TEXT | KEY, as_port(row->span.device, row->span.port)) \
	COLUMN(counter, "counter", UNIT_TEXT | KEY, row->span.name)                      \
	COLUMN(change, "change", UNIT_COUNT | TOTAL, as_change(row))                     \
	COLUMN(scope, NULL, UNIT_TEXT, "node")                                           \
	COLUMN(bytes, NULL, UNIT_BYTES | TOTAL, KNOWN_IF(counts_bytes(row), bytes_of(row)))
DEFINE_COLUMNS(counter_columns, struct port_counter, COUNTER_COLUMNS);

static bool has_changed(const void *counter)
{
	return change_of(counter);
}

static void add_counters(struct rows *rows, const void *report)
{
	const struct ports *ports = job_of(report)->ports;

	for (size_t i = 0; i < ports->count; i++)
		if (!rows->for_text || has_changed(ports->list[i]))
			rows_add(rows, ports->list[i]);
}

const struct table port_counters_table = {
	.name = "port_counters",
	.title = "Port counters (shared by the whole node, other jobs included)",
	.columns = &counter_columns,
	.rows = add_counters,
	.metrics = METRICS(
		METRIC("port_events_total", "change",
		       "Rise of a port counter, which the whole host shares, during the job.",
		       .includes = has_changed),
		METRIC("port_bytes_total", "bytes", "The same in bytes, for a counter of data.",
		       .includes = has_changed)),
};

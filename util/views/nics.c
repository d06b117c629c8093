/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* NICs, and the counters of their ports. */

#include <stdlib.h>

#include "util/model/nics.h"
#include "util/model/ports.h"
#include "util/views/tables.h"

static struct phrase phrase_port(const char *device, uint64_t port)
{
	struct phrase phrase = { "" };

	phrase_append(&phrase, "%s/%u", device, (unsigned int)port);
	return phrase;
}

static struct value as_numa_node(const struct record_port *port)
{
	return known_if(port->numa_node >= 0, as_int(port->numa_node));
}

static const struct column port_columns[] = {
	COLUMN(NULL, "host", UNIT_TEXT),
	COLUMN(NULL, "port", UNIT_TEXT),
	COLUMN(NULL, "NUMA node", UNIT_PLAIN),
	COLUMN(NULL, "ranks", UNIT_TEXT),
};

static void add_ports(struct rows *rows, const void *report)
{
	const struct nics *nics = job_of(report)->nics;
	int *ranks = must_calloc(nics->count, sizeof(*ranks));

	for (size_t i = 0; i < nics->count; i++)
		ranks[i] = nics->uses[i].process->rank;
	for (size_t i = 0, count; i < nics->count; i += count) {
		const struct nic_use *use = &nics->uses[i];

		count = nic_run_length(nics, i, nic_uses_by_port);
		ROW(rows, as_text(use->process->host),
		    as_text(phrase_port(use->port.device, use->port.port).text),
		    as_numa_node(&use->port), as_ranks(&ranks[i], count));
	}
	free(ranks);
}

const struct table nic_ports_table = {
	.title = "NICs",
	COLUMNS(port_columns),
	.rows = add_ports,
};

static const struct column use_columns[] = {
	COLUMN("rank", NULL, UNIT_PLAIN), COLUMN("host", NULL, UNIT_TEXT),
	COLUMN("name", NULL, UNIT_TEXT),  COLUMN("port", NULL, UNIT_PLAIN),
	COLUMN("numa", NULL, UNIT_PLAIN), COLUMN("local", NULL, UNIT_TEXT),
};

static void add_uses(struct rows *rows, const void *report)
{
	const struct nics *nics = job_of(report)->nics;

	for (size_t i = 0; i < nics->count; i++) {
		const struct nic_use *use = &nics->uses[i];

		ROW(rows, as_int(use->process->rank), as_text(use->process->host),
		    as_text(use->port.device), as_uint(use->port.port), as_numa_node(&use->port),
		    known_if(nic_knows_locality(&use->port), as_bool(!nic_is_remote(&use->port))));
	}
}

const struct table nics_table = {
	.name = "nics",
	COLUMNS(use_columns),
	.rows = add_uses,
};

static const struct column counter_columns[] = {
	COLUMN("host", "host", UNIT_TEXT),	COLUMN("device", NULL, UNIT_TEXT),
	COLUMN("port", "port", UNIT_TEXT),	COLUMN("counter", "counter", UNIT_TEXT),
	COLUMN("change", "change", UNIT_COUNT), COLUMN("scope", NULL, UNIT_TEXT),
	COLUMN("bytes", NULL, UNIT_BYTES),
};

static struct phrase phrase_change(const struct port_counter *counter)
{
	struct phrase phrase = { "" };

	if (counter->kind == NIC_COUNTER_BYTES || counter->kind == NIC_COUNTER_WORDS)
		phrase_append(&phrase, "%s%s", counts_bytes(counter) ? "" : "over ",
			      words_of_bytes(bytes_of(counter)).text);
	else
		phrase_append(&phrase, "%s", words_of_count(change_of(counter)).text);
	return phrase;
}

static void add_counters(struct rows *rows, const struct ports *ports, bool unchanged_too)
{
	for (size_t i = 0; i < ports->count; i++) {
		const struct port_counter *counter = ports->list[i];
		const struct record_port_counter *span = &counter->span;

		if (unchanged_too || change_of(counter))
			ROW(rows, as_text(counter->host), as_text(span->device),
			    shown_as(phrase_port(span->device, span->port).text,
				     as_uint(span->port)),
			    as_text(span->name),
			    shown_as(phrase_change(counter).text, as_uint(change_of(counter))),
			    as_text("node"),
			    known_if(counts_bytes(counter), as_uint(bytes_of(counter))));
	}
}

static void add_port_counters(struct rows *rows, const void *report)
{
	add_counters(rows, job_of(report)->ports, !rows->for_people);
}

const struct table port_counters_table = {
	.name = "port_counters",
	.title = "Port counters (shared by the whole node, other jobs included)",
	COLUMNS(counter_columns),
	.rows = add_port_counters,
};

static void add_port_metrics(struct rows *rows, const void *report)
{
	add_counters(rows, job_of(report)->ports, false);
}

static const struct family families[] = {
	{ "port_events_total", "change", "host,device,port,counter",
	  "Rise of a port counter, which the whole host shares, during the job." },
	{ "port_bytes_total", "bytes", "host,device,port,counter",
	  "The same in bytes, for a counter of data." },
};

const struct table port_metrics_table = {
	COLUMNS(counter_columns),
	.rows = add_port_metrics,
	FAMILIES(families),
};

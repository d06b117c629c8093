/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/report/ports.h"

#include <stdlib.h>
#include <string.h>

#include "src/units.h"
#include "util/report/phrases.h"
#include "util/table.h"

/* Setting a connection up may cost a few. */
#define NOTABLE_RETRIES 10

static void merge(struct job *job, const struct record *record, size_t process)
{
	struct ports *ports = job->ports = job->ports ? job->ports : must_calloc(1, sizeof(*ports));

	RECORD_EACH (record_port_counter, block, record->header, BLOCK_PORT_COUNTER) {
		char *name = must_format("%s/%s/%u/%s", record->header->host, block->device,
					 (unsigned int)block->port, block->name);
		struct port_counter *counter = map_intern(
			&ports->by_name, hash_bytes(name, strlen(name)), sizeof(*counter));

		if (!counter->host) {
			*counter = (struct port_counter){ job->processes[process].host, *block };
			*PUSH(ports->list, ports->count) = counter;
		}
		counter->span.first = min_u64(counter->span.first, block->first);
		counter->span.last = max_u64(counter->span.last, block->last);
		free(name);
	}
}

static bool counts_retries(const struct port_counter *counter)
{
	static const char *const signs[] = {
		"rnr",	      "retry",	     "retries",		  "retrans",	  "seq_err",
		"out_of_seq", "ack_timeout", "duplicate_request", "out_of_buffer"
	};

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (strstr(counter->span.name, signs[i]))
			return true;
	return false;
}

static void finish(struct job *job)
{
	const struct port_counter *worst = NULL;
	size_t rising = 0;

	for (size_t i = 0; i < job->ports->count; i++) {
		const struct port_counter *counter = job->ports->list[i];

		if (change_of(counter) < NOTABLE_RETRIES || !counts_retries(counter))
			continue;
		rising++;
		if (!worst || change_of(counter) > change_of(worst))
			worst = counter;
	}
	if (!worst)
		return;
	job_add_finding(
		job, "port-retries",
		"Packets were sent again: %s rose by %s on %s/%u of %s%s, though other jobs "
		"on that host count too. %s",
		worst->span.name, words_of_count(change_of(worst)).text, worst->span.device,
		(unsigned int)worst->span.port, worst->host,
		phrase_others(rising - 1, "counter").text,
		strstr(worst->span.name, "rnr") || strstr(worst->span.name, "out_of_buffer") ?
			"A receiver had no buffer ready: post more receives, or sooner." :
			"Look for loss: check the cable, the switch and flow control.");
}

static void print_text(const struct job *job, FILE *out)
{
	struct table table = TABLE("<host", "<port", "<counter", "change");

	for (size_t i = 0; i < job->ports->count; i++) {
		const struct port_counter *counter = job->ports->list[i];

		if (!change_of(counter))
			continue;
		table_text(&table, counter->host);
		table_cell(&table, "%s/%u", counter->span.device, (unsigned int)counter->span.port);
		table_text(&table, counter->span.name);
		table_text(&table, words_of_count(change_of(counter)).text);
	}
	table_print(&table, "Port counters (shared by the whole node, other jobs included)", out);
}

static void print_json(const struct job *job, struct json *json)
{
	json_open_array(json, "port_counters");
	for (size_t i = 0; i < job->ports->count; i++) {
		const struct port_counter *counter = job->ports->list[i];

		json_open_object(json, NULL);
		json_string(json, "host", counter->host);
		json_string(json, "device", counter->span.device);
		json_uint(json, "port", counter->span.port);
		json_string(json, "counter", counter->span.name);
		json_uint(json, "change", change_of(counter));
		json_string(json, "scope", "node");
		json_close_object(json);
	}
	json_close_array(json);
}

static void free_ports(struct job *job)
{
	if (!job->ports)
		return;
	free(job->ports->list);
	map_free_values(&job->ports->by_name);
	free(job->ports);
}

const struct section ports_section = { merge, finish, print_text, print_json, free_ports };

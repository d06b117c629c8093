/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/rails.h"

#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"
#include "util/model/job.h"

/* No process has this many rails, so a record with more is damaged. */
#define MAX_RAILS 1024

/* verbs and efa offer a NIC under several names, one for each kind of endpoint. */
static size_t nic_name_length(const char *domain)
{
	const char *suffix = strrchr(domain, '-');

	if (suffix && text_list_find("dgram|xrc|rdm|dgrm", '|', suffix + 1) >= 0)
		return (size_t)(suffix - domain);
	return strlen(domain);
}

static struct rail *rail_named(const struct process *process, const char *provider,
			       const char *domain)
{
	size_t len = nic_name_length(domain);

	for (size_t i = 0; i < process->rail_count; i++) {
		struct rail *rail = &process->rails[i];

		if (!strcmp(rail->provider, provider) && !strncmp(rail->name, domain, len) &&
		    !rail->name[len])
			return rail;
	}
	return NULL;
}

static uint64_t sent_while_open(const struct record_rail *block, uint64_t sent_in_all)
{
	return elapsed(block->sent_at_opening,
		       block->sent_at_closing + (block->endpoints ? sent_in_all : 0));
}

static int by_provider_and_name(const void *left, const void *right)
{
	const struct rail *a = left, *b = right;
	int order = strcmp(a->provider, b->provider);

	return order ? order : strverscmp(a->name, b->name);
}

static void add_rails(const struct job *job, const struct record_header *header,
		      struct process *process)
{
	uint64_t sent = 0;

	RECORD_EACH (record_counts, counts, header, BLOCK_COUNTS)
		if (is_own_transmit(counts->category))
			sent += counts->totals.bytes;
	RECORD_EACH (record_rail, block, header, BLOCK_RAIL) {
		struct rail *rail = rail_named(process, block->provider, block->domain);

		if (!rail && process->rail_count == MAX_RAILS)
			break;
		if (!rail) {
			rail = PUSH(process->rails, process->rail_count);
			rail->process = index_of(job, process);
			rail->provider = must_format("%s", block->provider);
			rail->name = must_format("%.*s", (int)nic_name_length(block->domain),
						 block->domain);
		}
		rail->sent_while_open =
			max_u64(rail->sent_while_open, sent_while_open(block, sent));
		rail->remote_writes += block->remote_writes;
	}
	if (process->rail_count)
		qsort(process->rails, process->rail_count, sizeof(*process->rails),
		      by_provider_and_name);
}

static void add_counts(struct rail *rail, const struct record_counts *counts)
{
	if (is_receive(counts->category.code)) {
		record_totals_add(&rail->receives, &counts->totals);
		rail->lengths_unknown |= counts->lengths_unknown;
		return;
	}
	record_totals_add(&rail->transmits, &counts->totals);
	rail->latency_weight += counts->latency_weight;
	rail->latency_sum += counts->latency_sum;
}

static void count_siblings(struct rail *rails, size_t count)
{
	for (size_t first = 0, end = 0; first < count; first = end) {
		uint64_t bytes = 0;

		while (end < count && !strcmp(rails[first].provider, rails[end].provider))
			bytes += rails[end++].transmits.bytes;
		for (size_t i = first; i < end; i++) {
			rails[i].siblings = end - first;
			rails[i].siblings_bytes = bytes;
		}
	}
}

static void read_rails(const struct job *job, const struct record *record, struct process *process)
{
	struct rail **by_domain = NULL;
	size_t domain_count = 0;

	add_rails(job, record->header, process);
	/* Domains are numbered from 1. In record format 1, counts->domain is always 0. */
	PUSH(by_domain, domain_count);
	RECORD_EACH (record_domain, domain, record->header, BLOCK_DOMAIN)
		*PUSH(by_domain, domain_count) =
			rail_named(process, domain->provider, domain->name);
	RECORD_EACH (record_counts, counts, record->header, BLOCK_COUNTS) {
		struct rail *rail =
			counts->domain < domain_count ? by_domain[counts->domain] : NULL;

		if (is_own_transfer(counts->category) && rail)
			add_counts(rail, counts);
		latencies_add(process, counts, rail);
	}
	free(by_domain);
	count_siblings(process->rails, process->rail_count);
	latencies_thin(process, job_max_peers(job));
}

static void finish(struct job *job)
{
	for (size_t i = 0; i < job->process_count; i++)
		for (size_t j = 0; j < job->processes[i].rail_count; j++)
			*PUSH(job->rails->list, job->rails->count) = &job->processes[i].rails[j];
}

static void free_rails(struct process *process)
{
	for (size_t i = 0; i < process->rail_count; i++) {
		free(process->rails[i].provider);
		free(process->rails[i].name);
	}
	free(process->rails);
	free(process->latencies);
}

static void free_list(struct job *job)
{
	free(job->rails->list);
}

const struct part rails_part = {
	.size = sizeof(struct rails),
	.read = read_rails,
	.finish = finish,
	.free_process = free_rails,
	.free = free_list,
};

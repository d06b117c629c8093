/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/rails.h"

#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"

/* verbs and efa offer a NIC under several names, one for each kind of endpoint. */
static size_t nic_name_length(const char *domain)
{
	const char *suffix = strrchr(domain, '-');

	if (suffix && text_list_find("dgram|xrc|rdm|dgrm", '|', suffix + 1) >= 0)
		return (size_t)(suffix - domain);
	return strlen(domain);
}

static uint64_t key_of(const char *provider, const char *domain)
{
	return hash_u64(hash_bytes(provider, strlen(provider))) ^
	       hash_bytes(domain, nic_name_length(domain));
}

static uint64_t sent_while_open(const struct record_rail *block, uint64_t sent_in_all)
{
	return elapsed(block->sent_at_opening,
		       block->sent_at_closing + (block->endpoints ? sent_in_all : 0));
}

static void add_rails(struct rails *rails, struct map *by_name, const struct record_header *header,
		      size_t process)
{
	uint64_t sent = 0;

	RECORD_EACH (record_counts, counts, header, BLOCK_COUNTS)
		if (is_own_transmit(counts->category))
			sent += counts->tally.bytes;
	RECORD_EACH (record_rail, block, header, BLOCK_RAIL) {
		struct rail *rail =
			map_intern(by_name, key_of(block->provider, block->domain), sizeof(*rail));

		if (!rail->name) {
			rail->process = process;
			rail->provider = must_format("%s", block->provider);
			rail->name = must_format("%.*s", (int)nic_name_length(block->domain),
						 block->domain);
			*PUSH(rails->list, rails->count) = rail;
		}
		rail->sent_while_open =
			max_u64(rail->sent_while_open, sent_while_open(block, sent));
		rail->remote_writes += block->remote_writes;
	}
}

struct rail *rail_of_counts(const struct rails *rails, const struct record_counts *counts)
{
	return counts->domain && counts->domain <= rails->domain_count ?
		       rails->by_domain[counts->domain - 1] :
		       NULL;
}

static void add_counts(struct rail *rail, const struct record_counts *counts)
{
	if (is_receive(counts->category.code)) {
		tally_add(&rail->receives, &counts->tally);
		rail->lengths_unknown |= counts->lengths_unknown;
		return;
	}
	tally_add(&rail->transmits, &counts->tally);
	rail->latency_weight += counts->latency_weight;
	rail->latency_sum += counts->latency_sum;
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	struct rails *rails = job->rails;
	struct map by_name = { 0 };

	add_rails(rails, &by_name, record->header, process);
	free(rails->by_domain);
	rails->by_domain = NULL;
	rails->domain_count = 0;
	RECORD_EACH (record_domain, domain, record->header, BLOCK_DOMAIN)
		*PUSH(rails->by_domain, rails->domain_count) =
			map_get(&by_name, key_of(domain->provider, domain->name));
	map_free(&by_name);
	RECORD_EACH (record_counts, counts, record->header, BLOCK_COUNTS)
		if (is_own_transfer(counts->category) && rail_of_counts(rails, counts))
			add_counts(rail_of_counts(rails, counts), counts);
}

static int by_provider(const struct rail *a, const struct rail *b)
{
	int order = compare_u64(a->process, b->process);

	return order ? order : strcmp(a->provider, b->provider);
}

static int by_rank_and_name(const void *left, const void *right, void *job)
{
	const struct rail *a = *(struct rail *const *)left, *b = *(struct rail *const *)right;
	const struct process *processes = ((const struct job *)job)->processes;
	int order = compare_u64((uint64_t)processes[a->process].rank,
				(uint64_t)processes[b->process].rank);

	order = order ? order : by_provider(a, b);
	return order ? order : strverscmp(a->name, b->name);
}

static void finish(struct job *job)
{
	struct rail **list = job->rails->list;
	size_t count = job->rails->count;

	if (count)
		qsort_r(list, count, sizeof(*list), by_rank_and_name, job);
	for (size_t first = 0, end = 0; first < count; first = end) {
		uint64_t bytes = 0;

		while (end < count && !by_provider(list[first], list[end]))
			bytes += list[end++]->transmits.bytes;
		for (size_t i = first; i < end; i++) {
			list[i]->siblings = end - first;
			list[i]->siblings_bytes = bytes;
		}
	}
}

static void free_rails(struct job *job)
{
	for (size_t i = 0; i < job->rails->count; i++) {
		free(job->rails->list[i]->provider);
		free(job->rails->list[i]->name);
		free(job->rails->list[i]);
	}
	free(job->rails->list);
	free(job->rails->by_domain);
}

const struct part rails_part = {
	.size = sizeof(struct rails),
	.merge = merge,
	.finish = finish,
	.free = free_rails,
};

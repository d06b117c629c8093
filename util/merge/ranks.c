/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/merge/ranks.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"
#include "util/model/mpi_tags.h"

struct loading {
	struct map *processes;
	struct address_book book;
};

static uint64_t key_of_name(const char *name)
{
	return hash_bytes(name, strlen(name));
}

static uint64_t key_of(const char *host, int pid)
{
	char name[NAME_MAX];

	snprintf(name, sizeof(name), "%s-%d", host, pid);
	text_make_file_name(name);
	return key_of_name(name);
}

/*
 * Returns whether the record has dropped the addresses of removed peers. An fi_addr_t may then once
 * have meant a rank that the record no longer shows.
 */
static bool has_forgotten_peers(const struct record_header *header)
{
	RECORD_EACH (record_counts, counts, header, BLOCK_COUNTS)
		if (counts->category.peer == PEER_REMOVED)
			return true;
	return false;
}

static void learn_peers(struct recorded_process *process, const struct address_book *book,
			const struct record_header *header)
{
	RECORD_EACH (record_peer, peer, header, BLOCK_PEER) {
		int rank = address_book_rank_of(book, header->host, peer->addr_format,
						peer->address, peer->len);
		int *known = map_get(&process->peers, peer->fi_addr);

		if (!known)
			*(int *)map_intern(&process->peers, peer->fi_addr, sizeof(int)) = rank;
		else if (*known != rank)
			*known = NO_RANK;
	}
}

static void learn_record(const char *path, void *arg)
{
	struct loading *loading = arg;
	struct recorded_process *process;
	struct table_entry *entries;
	struct record record;
	size_t count;

	if (record_load(&record, path))
		return;
	process = map_get(loading->processes, key_of(record.header->host, record.header->pid));
	if (process && process->rank != NO_RANK) {
		entries = read_pending_table(record.header, &count);
		process->layout = tag_layout_of(record.header, entries, count);
		free(entries);
		if (!has_forgotten_peers(record.header))
			learn_peers(process, &loading->book, record.header);
	}
	record_free(&record);
}

/* Ranks in containers can share a host name and a pid, and then neither capture gets a rank. */
void ranks_load(struct map *processes, const char *dir)
{
	struct loading loading = { .processes = processes };

	address_book_load(&loading.book, dir);
	for (size_t i = 0; i < loading.book.count; i++) {
		const struct member *member = &loading.book.members[i];
		uint64_t key = key_of(member->host, member->pid);
		bool is_shared = map_get(processes, key);
		struct recorded_process *process = map_intern(processes, key, sizeof(*process));

		process->rank = is_shared ? NO_RANK : member->rank;
	}
	record_dir_each(dir, learn_record, &loading);
	address_book_free(&loading.book);
}

void ranks_free(struct map *processes)
{
	struct recorded_process *process;
	size_t cursor = 0;

	while ((process = map_next(processes, &cursor)))
		map_free_values(&process->peers);
	map_free_values(processes);
}

const struct recorded_process *ranks_find(const struct map *processes, const char *name)
{
	const struct recorded_process *process = map_get(processes, key_of_name(name));
	const char *dash = strchr(name, '-');

	return process || !dash ? process : map_get(processes, key_of_name(dash + 1));
}

int rank_at_address(const struct recorded_process *process, uint64_t fi_addr)
{
	const int *rank = map_get(&process->peers, fi_addr);

	return rank ? *rank : NO_RANK;
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file finds peers' ranks. For each of its addresses, a process keeps a symbolic link in the
 * job directory, named for the address, whose text is its rank. So a look-up costs the same in a
 * job of any size.
 */

#include "prov/core/ranks.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "prov/core/job.h"
#include "src/base/heap.h"
#include "src/record/address_book.h"
#include "src/system/sandbox.h"
#include "src/system/system.h"
#include "src/text/text.h"

/* A process that keeps opening endpoints shares only this many of its latest addresses. */
#define MAX_LINKS 512
#define MAX_UNKNOWN_PEERS 16384
/*
 * A file system may be slow to show a link. The delay between retries doubles, and they end after
 * about two minutes.
 */
#define FIRST_RETRY_NS (100 * NS_PER_MS)
#define MAX_TRIES 11

/* This takes the place of a rank while the job directory does not answer. */
#define STALLED (NO_RANK - 1)

struct answer {
	int rank;
	unsigned int tries;
	uint64_t retry_at; /* The time is UINT64_MAX if there will be no retry. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool sharing;
static char *links[MAX_LINKS];
static size_t links_made;
static struct map answers; /* The key is the hash of the address as the provider gives it. */
static size_t unknown_peers;

/* Loopback and shared memory mean something else on each host, and so may a port alone. */
static char *link_path(uint64_t hash, bool on_this_host)
{
	const char *host = fiscope_job()->host;
	char *path;

	if (on_this_host)
		hash = hash_u64(hash) ^ hash_bytes(host, strlen(host));
	return asprintf(&path, "%s/%016" PRIx64 ".rank", fiscope_job_dir(), hash) < 0 ? NULL : path;
}

/* Makes a call whose result is the text of a rank, and returns that rank. */
static int read_rank(struct file_call *call)
{
	int error = fiscope_job_file(call);
	long rank;
	char *end;

	if (error)
		return error == -ETIMEDOUT ? STALLED : NO_RANK;
	rank = strtol(call->result, &end, 10);
	if (*end || rank < 0 || rank > INT_MAX)
		rank = NO_RANK;
	free(call->result);
	return (int)rank;
}

static int read_link(uint64_t hash, bool on_this_host)
{
	char *path = link_path(hash, on_this_host);
	int rank = path ? read_rank(&(struct file_call){ .verb = FILE_READ_LINK, .path = path }) :
			  NO_RANK;

	free(path);
	return rank;
}

static int link_to(const char *path, const char *text)
{
	return JOB_FILE(FILE_LINK, path, .data = text, .len = strlen(text) + 1);
}

/*
 * If a link for a full address exists already, a dead process left it, and it is replaced. A link
 * for a port alone (may_be_contested) may be another host's, and is changed to name no rank.
 */
static void make_link(uint64_t hash, bool on_this_host, bool may_be_contested)
{
	char *path = link_path(hash, on_this_host), **kept = &links[links_made++ % MAX_LINKS];
	int rank = fiscope_job()->rank;
	char text[16];

	if (*kept)
		JOB_FILE(FILE_REMOVE, *kept);
	free(*kept);
	*kept = path;
	snprintf(text, sizeof(text), "%d", rank);
	if (!path || link_to(path, text) != -EEXIST || read_link(hash, on_this_host) == rank)
		return;
	JOB_FILE(FILE_REMOVE, path);
	if (link_to(path, may_be_contested ? "contested" : text)) {
		free(path);
		*kept = NULL;
	}
}

void fiscope_share_rank(void)
{
	STORE(sharing, fiscope_job()->rank >= 0 && !is_sandboxed());
}

void ranks_share(const struct fiscope_peer *name)
{
	struct address address;

	if (!LOAD(sharing) || !fiscope_job_dir())
		return;
	address = address_parse(name->addr_format, name->address, name->len);
	pthread_mutex_lock(&lock);
	if (address.reach == ADDRESS_WILDCARD) {
		make_link(hash_u64(address.port), true, false);
		make_link(hash_u64(address.port), false, true);
	} else if (address.reach != ADDRESS_UNKNOWN) {
		make_link(address.hash, address.reach == ADDRESS_LOCAL, false);
	}
	pthread_mutex_unlock(&lock);
}

/*
 * The record files in the job directory identify a peer that makes no link: one that runs perf
 * alone or in a sandbox, or whose rank only the report assigns.
 */
static int rank_in_records(const struct fiscope_peer *peer)
{
	struct rank_query query = { .addr_format = peer->addr_format, .len = (uint32_t)peer->len };

	if (fiscope_job()->size > RANK_QUERY_MAX_RECORDS || peer->len > sizeof(query.address))
		return NO_RANK;
	TEXT_COPY(query.host, fiscope_job()->host);
	memcpy(query.address, peer->address, peer->len);
	return read_rank(&(struct file_call){ .verb = FILE_FIND_RANK,
					      .path = fiscope_job_dir(),
					      .data = &query,
					      .len = sizeof(query) });
}

static int look_up(const struct fiscope_peer *peer)
{
	struct address address = address_parse(peer->addr_format, peer->address, peer->len);
	bool is_local = address.reach != ADDRESS_GLOBAL;
	int rank;

	if (address.reach == ADDRESS_UNKNOWN || !fiscope_job_dir())
		return NO_RANK;
	rank = read_link(address.hash, is_local);
	if (rank == NO_RANK && address.port)
		rank = read_link(hash_u64(address.port), is_local);
	return rank == NO_RANK ? rank_in_records(peer) : rank;
}

/* The caller holds the lock. */
static int ask(const struct fiscope_peer *peer, uint64_t key)
{
	struct answer *answer = map_get(&answers, key);

	if (!answer) {
		answer = heap_alloc(sizeof(*answer));
		if (!answer)
			return NO_RANK;
		*answer = (struct answer){ .rank = NO_RANK };
		if (map_put(&answers, key, answer)) {
			heap_free(answer);
			return NO_RANK;
		}
		OWNER_ADD(unknown_peers, 1);
	}
	if (answer->rank == NO_RANK && fiscope_now() >= answer->retry_at) {
		int rank = look_up(peer);

		if (rank == STALLED) {
			STORE_RELEASE(answer->retry_at, fiscope_now() + FIRST_RETRY_NS);
			return NO_RANK;
		}
		STORE(answer->rank, rank);
		STORE_RELEASE(answer->retry_at,
			      ++answer->tries < MAX_TRIES ?
				      fiscope_now() + (FIRST_RETRY_NS << (answer->tries - 1)) :
				      UINT64_MAX);
		OWNER_ADD(unknown_peers, -(size_t)(answer->rank != NO_RANK));
	}
	return answer->rank;
}

int fiscope_peer_rank(const struct fiscope_peer *peer)
{
	uint64_t key = hash_bytes(peer->address, peer->len);
	const struct answer *answer = map_get(&answers, key);
	int rank = answer ? LOAD(answer->rank) : NO_RANK;

	if (likely(rank != NO_RANK))
		return rank;
	if (answer && fiscope_now() < LOAD_ACQUIRE(answer->retry_at))
		return LOAD(answer->rank);
	if (!answer && LOAD(unknown_peers) >= MAX_UNKNOWN_PEERS)
		return NO_RANK;
	pthread_mutex_lock(&lock);
	rank = ask(peer, key);
	pthread_mutex_unlock(&lock);
	return rank;
}

/* exit() may come from a signal handler that interrupted the lock's holder. */
void ranks_stop(void)
{
	STORE(sharing, false);
	if (pthread_mutex_trylock(&lock))
		return;
	for (size_t i = 0; i < MAX_LINKS; i++)
		if (links[i])
			JOB_FILE(FILE_REMOVE, links[i]);
	pthread_mutex_unlock(&lock);
}

/* Only the parent may remove the links. */
void ranks_forked(void)
{
	pthread_mutex_init(&lock, NULL);
	memset(links, 0, sizeof(links));
}

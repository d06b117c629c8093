/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file finds peers' ranks. For each of its addresses, a process keeps a symbolic link in the
 * job directory, named for the address, whose text is its rank. So a look-up costs the same in a
 * job of any size. A post may ask for a rank from a signal handler, so look-ups do not use malloc().
 */

#include "prov/core/ranks.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "prov/core/file_agent.h"
#include "prov/core/job.h"
#include "prov/core/thread.h"
#include "src/base/heap.h"
#include "src/record/address_book.h"
#include "src/system/sandbox.h"
#include "src/system/signals.h"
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

/*
 * Returns a path from the heap, or NULL. Loopback and shared memory mean something else on each
 * host, and so may a port alone.
 */
static char *link_path(uint64_t hash, bool on_this_host)
{
	const char *host = fiscope_job()->host, *dir = fiscope_job_dir();
	size_t size = strlen(dir) + sizeof("/0123456789abcdef.rank");
	char *path = heap_alloc(size);

	if (on_this_host)
		hash = hash_u64(hash) ^ hash_bytes(host, strlen(host));
	if (path)
		snprintf(path, size, "%s/%016" PRIx64 ".rank", dir, hash);
	return path;
}

/* Returns a rank or a negative errno, as do the other look-ups. */
static int read_link(uint64_t hash, bool on_this_host)
{
	char *path = link_path(hash, on_this_host);
	int rank = path ? JOB_FILE(FILE_READ_RANK, path) : -ENOMEM;

	heap_free(path);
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
	heap_free(*kept);
	*kept = path;
	snprintf(text, sizeof(text), "%d", rank);
	if (!path || link_to(path, text) != -EEXIST || read_link(hash, on_this_host) == rank)
		return;
	JOB_FILE(FILE_REMOVE, path);
	if (link_to(path, may_be_contested ? "contested" : text)) {
		heap_free(path);
		*kept = NULL;
	}
}

void fiscope_share_rank(void)
{
	/* Locating the directory allocates, so it is not left to the first look-up. */
	fiscope_shared_job_dir();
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

static bool may_be_in_signal_handler(void)
{
	enum fiscope_op_code code = thread_call_code(this_thread->state);

	return fiscope_op_is_transfer(code) || fiscope_op_traits(code) & FISCOPE_POLL;
}

/*
 * The record files in the job directory identify a peer that makes no link: one that runs perf
 * alone or in a sandbox, or whose rank only the report assigns. Reading them allocates, so the agent
 * does it even in a local directory.
 */
static int rank_in_records(const struct fiscope_peer *peer)
{
	struct rank_query query = { .addr_format = peer->addr_format, .len = (uint32_t)peer->len };
	struct file_call call = { .verb = FILE_FIND_RANK,
				  .path = fiscope_job_dir(),
				  .data = &query,
				  .len = sizeof(query) };
	int rank;

	if (fiscope_job()->size > RANK_QUERY_MAX_RECORDS || peer->len > sizeof(query.address))
		return -ENOENT;
	TEXT_COPY(query.host, fiscope_job()->host);
	memcpy(query.address, peer->address, peer->len);
	rank = file_agent_call(&call);
	return rank == -ENOSYS && !may_be_in_signal_handler() ? file_call_run(&call) : rank;
}

static bool is_not_found(int rank)
{
	return rank < 0 && rank != -ETIMEDOUT;
}

static int look_up(const struct fiscope_peer *peer)
{
	struct address address = address_parse(peer->addr_format, peer->address, peer->len);
	bool is_local = address.reach != ADDRESS_GLOBAL;
	int rank;

	if (address.reach == ADDRESS_UNKNOWN || !fiscope_job_dir())
		return -ENOENT;
	rank = read_link(address.hash, is_local);
	if (is_not_found(rank) && address.port)
		rank = read_link(hash_u64(address.port), is_local);
	return is_not_found(rank) ? rank_in_records(peer) : rank;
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

		if (rank == -ETIMEDOUT) {
			STORE_RELEASE(answer->retry_at, fiscope_now() + FIRST_RETRY_NS);
			return NO_RANK;
		}
		STORE(answer->rank, rank < 0 ? NO_RANK : rank);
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
	struct deferral signals;

	if (likely(rank != NO_RANK))
		return rank;
	if (answer && fiscope_now() < LOAD_ACQUIRE(answer->retry_at))
		return LOAD(answer->rank);
	if (!answer && LOAD(unknown_peers) >= MAX_UNKNOWN_PEERS)
		return NO_RANK;
	signals_defer(&signals);
	pthread_mutex_lock(&lock);
	rank = ask(peer, key);
	pthread_mutex_unlock(&lock);
	signals_resume(&signals);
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

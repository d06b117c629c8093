/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Peers' ranks, from the job's records. They are read only for a peer that is new, and seldom. */

#include "prov/steer/steer.h"
#include "src/record/roster.h"

/* Looking for peers that no record names takes at most this share of the time. */
#define REST_FACTOR 100
#define SHORTEST_REST_NS (100 * NS_PER_MS)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map ranks; /* from a peer's id to its rank + 1 */
static struct map strangers;
static struct roster roster;
static uint64_t rested_at;

static int look_up(const struct fiscope_peer *peer)
{
	return roster_rank_of(&roster, fiscope_job()->host, peer->addr_format, peer->address,
			      peer->len);
}

static int look_up_afresh(const struct fiscope_peer *peer)
{
	uint64_t start = fiscope_now();
	int rank;

	roster_free(&roster);
	if (fiscope_job_dir())
		roster_load(&roster, fiscope_job_dir());
	rank = look_up(peer);
	if (rank != NO_RANK)
		return rank;
	STORE(rested_at, start + max_u64(SHORTEST_REST_NS, (fiscope_now() - start) * REST_FACTOR));
	map_put(&strangers, peer->id, &strangers);
	fiscope_warn(
		"steer-rank-unknown",
		"no record in the job directory gives a peer's rank, so peer.rank does not match it: "
		"run with the perf hook too, and a directory that all ranks share");
	return rank;
}

int rank_of_peer(const struct fiscope_peer *peer)
{
	int rank = (int)(uintptr_t)map_get(&ranks, peer->id) - 1;

	if (likely(rank != NO_RANK))
		return rank;
	if (map_get(&strangers, peer->id) && fiscope_now() < LOAD(rested_at))
		return NO_RANK;
	pthread_mutex_lock(&lock);
	rank = look_up(peer);
	if (rank == NO_RANK && (fiscope_now() >= rested_at || !map_get(&strangers, peer->id)))
		rank = look_up_afresh(peer);
	if (rank != NO_RANK)
		map_put(&ranks, peer->id, (void *)(uintptr_t)(rank + 1));
	pthread_mutex_unlock(&lock);
	return rank;
}

void ranks_forked(void)
{
	pthread_mutex_init(&lock, NULL);
	roster = (struct roster){ 0 };
}

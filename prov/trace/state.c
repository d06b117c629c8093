/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The state dump tells a recording that starts late about the objects and addresses that exist. */

#include <pthread.h>
#include <string.h>

#include "prov/trace/ust.h"
#include "src/base/hash_set.h"
#include "src/base/heap.h"

#define RECENT_PEERS 4096

/* This lock is held by a dump, and across fork(). It is taken before the core's locks. */
static pthread_mutex_t dump_lock = PTHREAD_MUTEX_INITIALIZER;
struct met_peer {
	struct hash_link link;
	const struct fiscope_peer *peer;
};

/* This lock guards the names and the peers. It is taken after the core's locks. */
static pthread_mutex_t address_lock = PTHREAD_MUTEX_INITIALIZER;
static struct hash_set peers; /* The key is the peer's id. */
/* This caches ids that are in the set, so that a transfer seldom takes the lock. */
static uint32_t recent_peers[RECENT_PEERS];
static unsigned int enabled_at_last_look;
static bool dump_is_owed;

/*
 * Only these events need the hook to ask for every call. The core always shows it the calls that
 * cause the other events.
 */
static bool sessions_need_every_call(void)
{
	return IS_ENABLED(post) || IS_ENABLED(complete) || IS_ENABLED(refused) || IS_ENABLED(poll);
}

/*
 * A thread that stores an outdated answer notices on the loop's next test, so callers need no lock.
 */
void state_follow_sessions(void)
{
	bool needed;

	while ((needed = sessions_need_every_call()) != is_listening(LISTENER_LTTNG))
		subscription_set(LISTENER_LTTNG, needed);
}

void state_meet_peer(const struct fiscope_peer *peer)
{
	struct met_peer *met;
	bool is_new;

	if (likely(LOAD(recent_peers[peer->id % RECENT_PEERS]) == peer->id))
		return;
	pthread_mutex_lock(&address_lock);
	met = (struct met_peer *)hash_set_find(&peers, peer->id, NULL);
	is_new = !met;
	if (is_new && (met = heap_alloc(sizeof(*met)))) {
		met->peer = peer;
		hash_set_add(&peers, &met->link, peer->id);
	}
	if (met)
		STORE(recent_peers[peer->id % RECENT_PEERS], peer->id);
	pthread_mutex_unlock(&address_lock);
	if (is_new)
		EMIT(peer, peer);
}

void state_forget_peer(const struct fiscope_peer *peer)
{
	struct hash_link *met;

	pthread_mutex_lock(&address_lock);
	met = hash_set_find(&peers, peer->id, NULL);
	if (met)
		hash_set_remove(&peers, met);
	heap_free(met);
	pthread_mutex_unlock(&address_lock);
}

void state_keep_name(const struct fiscope_obj *obj, const struct fiscope_peer *name)
{
	struct traced_endpoint *ep = traced_endpoint_of(obj);
	struct fiscope_peer *copy = ep ? malloc(sizeof(*copy) + name->len) : NULL, *former;

	if (!copy)
		return;
	*copy = *name;
	copy->address = memcpy(copy + 1, name->address, name->len);
	pthread_mutex_lock(&address_lock);
	former = ep->name;
	ep->name = copy;
	pthread_mutex_unlock(&address_lock);
	free(former);
}

static void dump_object(struct fiscope_obj *obj, void *unused UNUSED)
{
	const struct traced_endpoint *ep = traced_endpoint_of(obj);

	if (obj->inner)
		return;
	EMIT(object, obj);
	pthread_mutex_lock(&address_lock);
	if (ep && ep->name)
		EMIT(name, obj, ep->name, true);
	pthread_mutex_unlock(&address_lock);
}

static void dump_peer(struct hash_link *met, void *unused UNUSED)
{
	EMIT(peer, ((struct met_peer *)met)->peer);
}

static unsigned int enabled_state_events(void)
{
	return (unsigned int)(IS_ENABLED(process) | IS_ENABLED(object) << 1 |
			      IS_ENABLED(name) << 2 | IS_ENABLED(peer) << 3);
}

/*
 * A fork() that has begun waits for locks that our callers hold, so this does not wait for
 * dump_lock, and the next state_tick() tries again.
 */
static void dump(void)
{
	if (pthread_mutex_trylock(&dump_lock)) {
		STORE(dump_is_owed, true);
		return;
	}
	STORE(dump_is_owed, false);
	STORE(enabled_at_last_look, enabled_state_events());
	state_follow_sessions();
	EMIT(process, fiscope_job(), true);
	fiscope_each_obj(dump_object, NULL);
	pthread_mutex_lock(&address_lock);
	hash_set_each(&peers, dump_peer, NULL);
	pthread_mutex_unlock(&address_lock);
	pthread_mutex_unlock(&dump_lock);
}

/* lttng-ust's thread comes here before `lttng start` or `lttng regenerate statedump` returns. */
static void session_wants_state(void *data UNUSED, void *session UNUSED)
{
	dump();
}

/* An event that is enabled in a running session brings no request for a dump. */
void state_tick(void)
{
	unsigned int enabled = enabled_state_events();

	state_follow_sessions();
	if (enabled & ~LOAD(enabled_at_last_look) || LOAD(dump_is_owed))
		dump();
	else
		STORE(enabled_at_last_look, enabled);
}

static void before_fork(void)
{
	pthread_mutex_lock(&dump_lock);
}

static void after_fork_in_parent(void)
{
	pthread_mutex_unlock(&dump_lock);
}

/* The child abandons a set that was being changed, and traces its peers again as they are used. */
static void after_fork_in_child(void)
{
	if (pthread_mutex_trylock(&address_lock)) {
		peers = (struct hash_set){ 0 };
		memset(recent_peers, 0, sizeof(recent_peers));
	}
	address_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	enabled_at_last_look = 0;
	pthread_mutex_unlock(&dump_lock);
}

void state_start(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
	/* Should this fail, the periodic state_tick() still sees a recording start. */
	lttng_ust_tracepoint_provider_register("lttng_ust_statedump", "start",
					       (void (*)(void))session_wants_state, NULL,
					       "struct lttng_ust_session *, session");
	STORE(enabled_at_last_look, enabled_state_events());
	state_follow_sessions();
	EMIT(process, fiscope_job(), false);
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The state dump: tells a recording that starts late about the objects and addresses that exist. */

#include <pthread.h>
#include <string.h>

#include "prov/trace/ust.h"
#include "src/map.h"

/* Held by a dump, and across fork(). It comes before the core's locks. */
static pthread_mutex_t dump_lock = PTHREAD_MUTEX_INITIALIZER;
/* Guards the names, and additions to the peers. It comes after the core's locks. */
static pthread_mutex_t address_lock = PTHREAD_MUTEX_INITIALIZER;
static struct map peers; /* by id */
static unsigned int enabled_at_last_look;
static bool dump_is_owed;

void state_meet_peer(const struct fiscope_peer *peer)
{
	if (likely(map_get(&peers, peer->id)))
		return;
	pthread_mutex_lock(&address_lock);
	map_put(&peers, peer->id, (void *)peer);
	pthread_mutex_unlock(&address_lock);
	EMIT(peer, peer);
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

static unsigned int enabled_state_events(void)
{
	return (unsigned int)(IS_ENABLED(process) | IS_ENABLED(object) << 1 |
			      IS_ENABLED(name) << 2 | IS_ENABLED(peer) << 3);
}

/* A fork() that has begun waits for locks that our callers hold, so the next tick tries again. */
static void dump(void)
{
	const struct fiscope_peer *peer;
	size_t cursor = 0;

	if (pthread_mutex_trylock(&dump_lock)) {
		STORE(dump_is_owed, true);
		return;
	}
	STORE(dump_is_owed, false);
	STORE(enabled_at_last_look, enabled_state_events());
	trace_adjust_sampling();
	EMIT(process, fiscope_job(), true);
	fiscope_each_obj(dump_object, NULL);
	pthread_mutex_lock(&address_lock);
	while ((peer = map_next(&peers, &cursor)))
		EMIT(peer, peer);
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

/* fork() need not hold address_lock, since each change under it is published by one store. */
static void after_fork_in_child(void)
{
	address_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	enabled_at_last_look = 0;
	pthread_mutex_unlock(&dump_lock);
}

void state_start(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
	/* Should this fail, the tick still sees a recording start. */
	lttng_ust_tracepoint_provider_register("lttng_ust_statedump", "start",
					       (void (*)(void))session_wants_state, NULL,
					       "struct lttng_ust_session *, session");
	STORE(enabled_at_last_look, enabled_state_events());
	EMIT(process, fiscope_job(), false);
}

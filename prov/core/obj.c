/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/obj.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "prov/core/libfabric.h"
#include "prov/core/thread.h"
#include "prov/core/warn.h"

#define TABLE_OF_ROW(id, name, table, ...) [FISCOPE_OP_##id] = TABLE_##table,
static const uint8_t table_of[FISCOPE_OP_CALL_END] = { FISCOPE_TRANSFERS(TABLE_OF_ROW)
							       FISCOPE_CALLS(TABLE_OF_ROW) };

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static TAILQ_HEAD(, obj) registry = TAILQ_HEAD_INITIALIZER(registry);
static uint64_t last_id;

void objs_lock(void)
{
	pthread_mutex_lock(&lock);
}

void objs_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

/* A recursive mutex remembers a thread id, which the child does not have. */
void objs_forked(void)
{
	lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

static struct obj *state_of(const struct fid *fid)
{
	return fid && is_intercepted(fid) && obj_of(fid)->tables.handle == fid ? obj_of(fid) : NULL;
}

struct fiscope_obj *fiscope_obj_of(const struct fid *fid)
{
	struct obj *obj = state_of(fid);

	return obj && obj->hooked ? &obj->pub : NULL;
}

void fiscope_each_obj(void (*visit)(struct fiscope_obj *obj, void *arg), void *arg)
{
	struct obj *obj;

	objs_lock();
	TAILQ_FOREACH (obj, &registry, in_registry)
		visit(&obj->pub, arg);
	objs_unlock();
}

static void put(struct obj *obj)
{
	while (obj && !--obj->refs) {
		struct obj *parent = obj_from(obj->pub.parent);

		if (obj->class->release)
			obj->class->release(obj);
		free(obj);
		obj = parent;
	}
}

void obj_hold(struct fiscope_obj **holder, struct fiscope_obj *obj)
{
	objs_lock();
	if (obj)
		obj_from(obj)->refs++;
	put(obj_from(*holder));
	*holder = obj;
	objs_unlock();
}

/* Bit n of the result represents enum table_kind n. */
static unsigned int tables_of(const struct obj_class *class)
{
	unsigned int tables = 1U << TABLE_fid;

	for (const enum table_kind *kind = class->tables; *kind; kind++)
		tables |= 1U << *kind;
	return tables;
}

/*
 * One allocation holds the class's struct, then the copies of the ops tables, and then the
 * subscribers array.
 */
static struct obj *allocate(struct fid *fid, enum fiscope_class fclass,
			    const struct obj_class *class, struct obj *parent)
{
	/*
	 * Each class's lowest operation code is cached, since some programs register a region for
	 * each message.
	 */
	static unsigned int first_codes[FISCOPE_CLASS_COUNT];
	unsigned int tables = tables_of(class), first_code = first_codes[fclass];
	size_t copies = (size_t)__builtin_popcount(tables) - 1;
	struct obj *obj;

	while (!(tables >> table_of[first_code] & 1))
		first_code++;
	first_codes[fclass] = first_code;
	obj = calloc(1, class->size + copies * sizeof(struct table) +
				(FISCOPE_OP_CALL_END - first_code) * sizeof(struct subscribers));
	if (!obj)
		return NULL;
	obj->pub = (struct fiscope_obj){ .fid = fid, .id = ++last_id, .fclass = fclass };
	obj->tables.copies = (struct table *)(void *)((char *)obj + class->size);
	obj->tables.kinds = class->tables;
	obj->tables.handle = fid;
	obj->subscribers = (struct subscribers *)(void *)(obj->tables.copies + copies);
	obj->first_code = first_code;
	obj->class = class;
	obj->opens = obj->refs = 1;
	if (parent) {
		obj_hold(&obj->pub.parent, &parent->pub);
		obj->pub.inner = parent->pub.inner;
		obj->pub.hooked = parent->pub.hooked;
		obj->pub.provider = parent->pub.provider;
		obj->pub.domain = parent->pub.domain;
		obj->pub.addr_format = parent->pub.addr_format;
	}
	return obj;
}

static void ask_hooks(struct obj *obj)
{
	unsigned int tables = tables_of(obj->class);

	for (unsigned int code = obj->first_code; code < FISCOPE_OP_CALL_END; code++) {
		struct subscribers subscribers;

		if (!(tables >> table_of[code] & 1))
			continue;
		subscribers = chain_subscribers(&obj->pub, code);
		__atomic_store(&obj->subscribers[code - obj->first_code], &subscribers,
			       __ATOMIC_RELAXED);
	}
	if (obj->class->subscribed)
		obj->class->subscribed(obj);
}

/* The ops tables of an object that is being closed may be gone. */
static void refill(struct obj *obj)
{
	if (obj->opens)
		tables_refill(&obj->tables);
}

static void subscribe(struct obj *obj)
{
	bool tracked = chain.tracks;

	ask_hooks(obj);
	refill(obj);
	if (tracked != chain.tracks)
		TAILQ_FOREACH (obj, &registry, in_registry)
			refill(obj);
}

void fiscope_resubscribe(struct fiscope_obj *only)
{
	struct obj *obj;

	objs_lock();
	if (only && obj_from(only)->hooked)
		subscribe(obj_from(only));
	for (obj = only ? NULL : TAILQ_FIRST(&registry); obj; obj = TAILQ_NEXT(obj, in_registry))
		subscribe(obj);
	objs_unlock();
	threads_leave_fast_path();
}

/*
 * Hooks of an older ABI import this symbol. Without it they would fail to load, and libfabric would
 * skip them silently, before the core could say that the ABI is wrong.
 */
FISCOPE_API void fiscope_set_sampled(void);
void fiscope_set_sampled(void)
{
}

bool obj_announce(struct obj *obj, const struct fiscope_op *op)
{
	int error = 0;
	const char *refuser = chain_ini(&obj->pub, op, &error);

	if (refuser) {
		fiscope_warn("object-unhooked",
			     "the %s hook refused a %s (%s); calls on it are not measured", refuser,
			     fiscope_class_name(obj->pub.fclass),
			     fiscope_libfabric()->strerror(abs(error)));
		return false;
	}
	subscribe(obj);
	TAILQ_INSERT_TAIL(&registry, obj, in_registry);
	obj->hooked = true;
	return true;
}

static struct obj *create(struct fid *fid, enum fiscope_class fclass, const struct obj_class *class,
			  struct obj *parent, const struct fiscope_op *op)
{
	struct obj *obj = state_of(fid);

	if (obj) {
		obj->opens++;
		obj->refs++;
		return NULL;
	}
	obj = allocate(fid, fclass, class, parent);
	if (obj && fclass == FISCOPE_CLASS_MR)
		obj->pub.len = op->len;
	if (!obj || (obj->class->open && obj->class->open(obj, op))) {
		warn_no_memory();
	} else if (!parent || obj_announce(obj, op)) {
		tables_take(&obj->tables);
		return obj;
	}
	put(obj);
	return NULL;
}

struct obj *obj_create(struct fid *fid, enum fiscope_class fclass, const struct obj_class *class,
		       struct obj *parent, const struct fiscope_op *op)
{
	struct obj *obj;

	objs_lock();
	obj = create(fid, fclass, class, parent, op);
	objs_unlock();
	return obj;
}

/* Providers free and compare their ops tables at close, so the originals are restored first. */
int obj_close(struct obj *obj)
{
	bool last;
	int ret;

	objs_lock();
	last = !--obj->opens;
	/*
	 * A proxy domain (domain.c) keeps our tables, since the provider's functions would not work
	 * if they were called on the proxy.
	 */
	if (last && obj->tables.handle == obj->pub.fid)
		tables_return(&obj->tables, POSITION_fid);
	objs_unlock();
	ret = ORIGINAL(obj, fid)->close(obj->pub.fid);
	objs_lock();
	if (ret && !obj->opens++)
		tables_take(&obj->tables);
	if (!ret && last)
		obj->closer = &this_thread;
	objs_unlock();
	return ret;
}

bool obj_closed(struct obj *obj, struct fiscope_op *op)
{
	bool last;

	objs_lock();
	last = obj->closer == &this_thread;
	obj->closed |= last;
	objs_unlock();
	if (last && obj->class->close)
		obj->class->close(obj, op);
	objs_lock();
	last &= obj->hooked;
	if (last) {
		TAILQ_REMOVE(&registry, obj, in_registry);
		chain_fini(&obj->pub);
	}
	put(obj);
	objs_unlock();
	return last;
}

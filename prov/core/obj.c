/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/obj.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "prov/core/chain.h"
#include "prov/core/classes.h"
#include "prov/core/entries.h"
#include "prov/core/thread.h"

#define PLAIN_CLASS(...)                                            \
	(&(const struct obj_class){                                 \
		.size = sizeof(struct obj),                         \
		.tables = (const enum table_kind[]){ __VA_ARGS__ }, \
	})

static const struct obj_class *const classes[FISCOPE_CLASS_COUNT] = {
	[FISCOPE_CLASS_FABRIC] = &fabric_class,
	[FISCOPE_CLASS_DOMAIN] = &domain_class,
	[FISCOPE_CLASS_EP] = &endpoint_class,
	[FISCOPE_CLASS_PEP] = &passive_endpoint_class,
	[FISCOPE_CLASS_SEP] = &endpoint_class,
	[FISCOPE_CLASS_TX_CTX] = &endpoint_class,
	[FISCOPE_CLASS_RX_CTX] = &endpoint_class,
	[FISCOPE_CLASS_STX_CTX] = PLAIN_CLASS(TABLE_ep, TABLE_NONE),
	[FISCOPE_CLASS_SRX_CTX] = &endpoint_class,
	[FISCOPE_CLASS_ALIAS] = &endpoint_class,
	[FISCOPE_CLASS_CQ] = &cq_class,
	[FISCOPE_CLASS_EQ] = &eq_class,
	[FISCOPE_CLASS_AV] = &av_class,
	[FISCOPE_CLASS_MR] = PLAIN_CLASS(TABLE_NONE),
	[FISCOPE_CLASS_CNTR] = PLAIN_CLASS(TABLE_cntr, TABLE_NONE),
	[FISCOPE_CLASS_WAIT] = PLAIN_CLASS(TABLE_wait, TABLE_NONE),
	[FISCOPE_CLASS_POLL] = PLAIN_CLASS(TABLE_poll, TABLE_NONE),
	[FISCOPE_CLASS_MC] = PLAIN_CLASS(TABLE_NONE),
	[FISCOPE_CLASS_AV_SET] = PLAIN_CLASS(TABLE_NONE),
};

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
	return fid && is_intercepted(fid) && obj_of(fid)->face == fid ? obj_of(fid) : NULL;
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

static struct obj *allocate(struct fid *fid, enum fiscope_class fclass, struct obj *parent)
{
	const struct obj_class *class = classes[fclass];
	size_t size = class->size;
	struct obj *obj;

	for (const enum table_kind *kind = class->tables; *kind; kind++)
		size += sizeof(struct table);
	obj = calloc(1, size);
	if (!obj)
		return NULL;
	obj->pub = (struct fiscope_obj){ .fid = fid, .id = ++last_id, .fclass = fclass };
	obj->copies = (struct table *)(void *)((char *)obj + class->size);
	obj->face = fid;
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

bool obj_announce(struct obj *obj, const struct fiscope_op *op)
{
	if (chain_ini(&obj->pub, op))
		return false;
	TAILQ_INSERT_TAIL(&registry, obj, in_registry);
	obj->hooked = true;
	return true;
}

static struct obj *create(struct fid *fid, enum fiscope_class fclass, struct obj *parent,
			  const struct fiscope_op *op)
{
	struct obj *obj = state_of(fid);

	if (obj) {
		obj->opens++;
		obj->refs++;
		return NULL;
	}
	obj = allocate(fid, fclass, parent);
	if (obj && fclass == FISCOPE_CLASS_MR)
		obj->pub.len = op->len;
	if (!obj || (obj->class->open && obj->class->open(obj, op))) {
		warn_no_memory();
	} else if (!parent || obj_announce(obj, op)) {
		tables_take(obj);
		return obj;
	}
	put(obj);
	return NULL;
}

struct obj *obj_create(struct fid *fid, enum fiscope_class fclass, struct obj *parent,
		       const struct fiscope_op *op)
{
	struct obj *obj;

	objs_lock();
	obj = create(fid, fclass, parent, op);
	objs_unlock();
	return obj;
}

/* Providers free and compare their tables at close, so they get them back first. */
int obj_close(struct obj *obj)
{
	bool last;
	int ret;

	objs_lock();
	last = !--obj->opens;
	/* A shell's tables are no business of the provider's, and lead nowhere without us. */
	if (last && obj->face == obj->pub.fid)
		tables_return(obj, POSITION_fid);
	objs_unlock();
	ret = ORIGINAL(obj, fid)->close(obj->pub.fid);
	objs_lock();
	if (ret && !obj->opens++)
		tables_take(obj);
	if (!ret && last)
		obj->closer = &this_thread;
	objs_unlock();
	return ret;
}

void obj_closed(struct obj *obj, struct fiscope_op *op)
{
	bool last;

	objs_lock();
	last = obj->closer == &this_thread;
	obj->closed |= last;
	objs_unlock();
	if (last && obj->class->close)
		obj->class->close(obj, op);
	objs_lock();
	if (last && obj->hooked) {
		TAILQ_REMOVE(&registry, obj, in_registry);
		chain_fini(&obj->pub);
	}
	put(obj);
	objs_unlock();
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_OBJ_H
#define PROV_CORE_OBJ_H

/* The core's state for each hooked object, and its life from open to close. */

#include <sys/queue.h>

#include "prov/core/chain.h"
#include "prov/core/tables.h"

struct obj;

struct obj_class {
	size_t size; /* of the struct that begins with struct obj */
	const enum table_kind *tables; /* those after struct fid, in order, up to TABLE_NONE */
	/* The rest are optional. */
	int (*open)(struct obj *obj, const struct fiscope_op *op);
	void (*subscribed)(struct obj *obj); /* what the hooks want may have changed */
	void (*after)(struct obj *obj, struct fiscope_op *op); /* follows each measured call */
	void (*close)(struct obj *obj, struct fiscope_op *op); /* the provider's object is gone */
	void (*release)(struct obj *obj); /* nothing refers to it any more */
};

struct obj {
	struct fiscope_obj pub;
	struct tables tables; /* their handle is pub.fid, but for a proxy domain */
	const struct obj_class *class;
	bool hooked; /* its hooks' ini have run */
	bool closed;
	bool has_user_ids; /* of a domain: its completions' sources may be no addresses */
	unsigned int opens; /* a cache may return one object many times */
	unsigned int refs;
	const void *closer; /* the thread that closed it for good */
	TAILQ_ENTRY(obj) in_registry;
	unsigned int first_code; /* the lowest of the class's operations */
	struct subscribers *subscribers; /* from first_code on */
};

#define ORIGINAL(obj, name) ((table_##name *)LOAD((obj)->tables.original[POSITION_##name]))

ALWAYS_INLINE struct subscribers obj_subscribers(const struct obj *obj, enum fiscope_op_code code)
{
	struct subscribers subscribers;

	__atomic_load(&obj->subscribers[code - obj->first_code], &subscribers, __ATOMIC_RELAXED);
	return subscribers;
}

static inline struct obj *obj_from(struct fiscope_obj *pub)
{
	return (struct obj *)pub;
}

ALWAYS_INLINE struct obj *obj_of_ops(const struct fi_ops *ops)
{
	return CONTAINER_OF(ops, struct obj, tables.fid_ops);
}

/* For a fid that is known to be hooked. */
ALWAYS_INLINE struct obj *obj_of(const struct fid *fid)
{
	return obj_of_ops(fid->ops);
}

/* Guards the registry, references and tables. Recursive; never held across a provider's call. */
void objs_lock(void);
void objs_unlock(void);
void objs_forked(void);

/* Takes over an object's tables. Returns NULL if it was left alone or already had state. */
struct obj *obj_create(struct fid *fid, enum fiscope_class fclass, const struct obj_class *class,
		       struct obj *parent, const struct fiscope_op *op);
/* Introduces a fabric to the hooks; obj_create() does so for the other classes. */
bool obj_announce(struct obj *obj, const struct fiscope_op *op);

/* Closes the provider's object. obj_closed() must follow a success. */
int obj_close(struct obj *obj);
/* Returns whether that was the last close of a hooked object. */
bool obj_closed(struct obj *obj, struct fiscope_op *op);

/* Makes *holder refer to obj, or to nothing if it is NULL. */
void obj_hold(struct fiscope_obj **holder, struct fiscope_obj *obj);

#endif

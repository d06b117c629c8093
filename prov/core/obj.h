/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_OBJ_H
#define PROV_CORE_OBJ_H

/* The core keeps this state for each hooked object, from its open to its close. */

#include <sys/queue.h>

#include "prov/core/chain.h"
#include "prov/core/tables.h"

struct obj;

struct obj_class {
	size_t size; /* This is the size of the struct that begins with struct obj. */
	/* This lists the ops tables whose pointers follow struct fid, and ends with TABLE_NONE. */
	const enum table_kind *tables;
	/* The rest are optional. */
	int (*open)(struct obj *obj, const struct fiscope_op *op);
	/* It runs when what the hooks want may have changed. */
	void (*subscribed)(struct obj *obj);
	void (*after)(struct obj *obj, struct fiscope_op *op); /* It follows each measured call. */
	void (*close)(struct obj *obj, struct fiscope_op *op); /* The provider's object is gone. */
	void (*release)(struct obj *obj); /* Nothing refers to the object any more. */
};

struct obj {
	struct fiscope_obj pub;
	struct tables tables; /* tables.handle is pub.fid, except in a proxy domain (domain.c). */
	const struct obj_class *class;
	bool hooked; /* The hooks' ini callbacks have run. */
	bool closed;
	bool has_user_ids; /* In this domain a completion's source may not be an address. */
	/* This counts opens, since a provider's cache may return one object many times. */
	unsigned int opens;
	unsigned int refs;
	const void *closer; /* This is &this_thread of the thread that made the last close. */
	TAILQ_ENTRY(obj) in_registry;
	unsigned int first_code; /* This is the lowest of the class's operation codes. */
	struct subscribers *subscribers; /* The index is an operation's code less first_code. */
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

/* The fid must be known to be hooked. */
ALWAYS_INLINE struct obj *obj_of(const struct fid *fid)
{
	return obj_of_ops(fid->ops);
}

/*
 * The lock guards the list of objects, their reference counts and their ops tables. It is
 * recursive, and is never held across a provider's call.
 */
void objs_lock(void);
void objs_unlock(void);
void objs_forked(void);

/*
 * Creates an object's state, and swaps its ops tables for ours (tables.h). Returns NULL if it was
 * left alone or already had state.
 */
struct obj *obj_create(struct fid *fid, enum fiscope_class fclass, const struct obj_class *class,
		       struct obj *parent, const struct fiscope_op *op);
/* Runs the hooks' ini callbacks for a fabric; obj_create() does so for the other classes. */
bool obj_announce(struct obj *obj, const struct fiscope_op *op);

/* Closes the provider's object. obj_closed() must follow a success. */
int obj_close(struct obj *obj);
/* Returns whether that was the last close of a hooked object. */
bool obj_closed(struct obj *obj, struct fiscope_op *op);

/* Makes *holder refer to obj, or to nothing if it is NULL. */
void obj_hold(struct fiscope_obj **holder, struct fiscope_obj *obj);

#endif

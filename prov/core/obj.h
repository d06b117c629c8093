/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_OBJ_H
#define PROV_CORE_OBJ_H

/* The core's state for each hooked object, and its life from open to close. */

#include <sys/queue.h>

#include <fiscope/hook.h>

#include "prov/core/tables.h"

struct obj_class {
	size_t size; /* of the struct that begins with struct obj */
	const enum table_kind *tables; /* those after struct fid, in order, up to TABLE_NONE */
	/* The rest are optional. */
	int (*open)(struct obj *obj, const struct fiscope_op *op);
	void (*after)(struct obj *obj, struct fiscope_op *op); /* follows each measured call */
	void (*close)(struct obj *obj, struct fiscope_op *op); /* the provider's object is gone */
	void (*release)(struct obj *obj); /* nothing refers to it any more */
};

struct obj {
	struct fiscope_obj pub;
	struct table fid_ops; /* what face->ops points to, and so how the state is found */
	void *original[MOST_TABLES]; /* the provider's tables, by position */
	struct table *copies; /* of those after fid_ops */
	struct fid *face; /* what the application holds: pub.fid, but for a shell domain */
	const struct obj_class *class;
	bool hooked; /* its hooks' ini have run */
	bool closed;
	unsigned int opens; /* a cache may return one object many times */
	unsigned int refs;
	const void *closer; /* the thread that closed it for good */
	TAILQ_ENTRY(obj) in_registry;
};

static inline struct obj *obj_from(struct fiscope_obj *pub)
{
	return (struct obj *)pub;
}

/* For a fid that is known to be hooked. */
ALWAYS_INLINE struct obj *obj_of(const struct fid *fid)
{
	return CONTAINER_OF(fid->ops, struct obj, fid_ops);
}

/* Guards the registry, references and tables. Recursive; never held across a provider's call. */
void objs_lock(void);
void objs_unlock(void);
void objs_forked(void);

/* Takes over an object's tables. Returns NULL if it was left alone or already had state. */
struct obj *obj_create(struct fid *fid, enum fiscope_class fclass, struct obj *parent,
		       const struct fiscope_op *op);
/* Introduces a fabric to the hooks; obj_create() does so for the other classes. */
bool obj_announce(struct obj *obj, const struct fiscope_op *op);

/* Closes the provider's object. obj_closed() must follow a success. */
int obj_close(struct obj *obj);
void obj_closed(struct obj *obj, struct fiscope_op *op);

/* Makes *holder refer to obj, or to nothing if it is NULL. */
void obj_hold(struct fiscope_obj **holder, struct fiscope_obj *obj);

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_TABLES_H
#define PROV_CORE_TABLES_H

/*
 * An object's ops tables are swapped, in place, for copies that lead to our entry points. The
 * application keeps the provider's own object, so nothing that carries a fid needs translating.
 */

#include <fiscope/hook.h>

#include "prov/core/old_fabric.h"
#include "src/base/base.h"

/* A row gives a kind of table, its type, and its position among an object's table pointers. */
#define TABLE_KINDS(X)              \
	X(fid, fi_ops, 0)           \
	X(fabric, fi_ops_fabric, 1) \
	X(domain, fi_ops_domain, 1) \
	X(mr, fi_ops_mr, 2)         \
	X(av, fi_ops_av, 1)         \
	X(cq, fi_ops_cq, 1)         \
	X(eq, fi_ops_eq, 1)         \
	X(cntr, fi_ops_cntr, 1)     \
	X(wait, fi_ops_wait, 1)     \
	X(poll, fi_ops_poll, 1)     \
	X(ep, fi_ops_ep, 1)         \
	X(cm, fi_ops_cm, 2)         \
	X(msg, fi_ops_msg, 3)       \
	X(rma, fi_ops_rma, 4)       \
	X(tagged, fi_ops_tagged, 5) \
	X(atomic, fi_ops_atomic, 6) \
	X(collective, fi_ops_collective, 7)
#define MAX_TABLES 8

#define DECLARE_KIND(name, type, position) TABLE_##name,
#define DECLARE_POSITION(name, type, position) POSITION_##name = (position),
#define DECLARE_TYPE(name, type, position) typedef struct type table_##name;
enum table_kind { TABLE_NONE, TABLE_KINDS(DECLARE_KIND) TABLE_KIND_COUNT };
enum { TABLE_KINDS(DECLARE_POSITION) };
TABLE_KINDS(DECLARE_TYPE)

typedef void (*table_slot)(void);

/* A copy has space for the longest table, and for entries that later releases of libfabric add. */
struct table {
	size_t size;
	table_slot slots[23];
};

#define SLOT_INDEX(table, slot) (offsetof(table_##table, slot) / sizeof(table_slot) - 1)

/* This holds the tables of one object. */
struct tables {
	struct table fid_ops; /* handle->ops points here, which is how the rest is found. */
	void *original[MAX_TABLES]; /* These are the provider's tables, by position. */
	struct table *copies; /* These are our copies of the tables after fid_ops. */
	const enum table_kind *kinds; /* These are the copies' kinds, up to TABLE_NONE. */
	struct fid *handle; /* The application holds this pointer. */
};

/* These are set once, before any object is hooked. */
struct entry_points {
	/* Returns the function for an entry of a table, or NULL to keep the provider's. */
	table_slot (*choose)(const struct tables *tables, enum table_kind kind, size_t index);
	int (*close)(struct fid *fid);
};

extern struct entry_points entry_points __attribute__((visibility("hidden")));

static inline bool is_intercepted(const struct fid *fid)
{
	const struct fi_ops *ops = LOAD_ACQUIRE(fid->ops);

	return ops && ops->close == entry_points.close;
}

/*
 * Takes over the tables that are not ours, or that the provider has replaced. Returns whether it
 * took any.
 */
bool tables_take(struct tables *tables);
/* Chooses the entry points anew in each table that still is our copy. */
void tables_refill(struct tables *tables);
/* Restores the provider's tables, from a position on. */
void tables_return(struct tables *tables, unsigned int from);
/* Puts the provider's tables into a new object that it made by copying a hooked one. */
void tables_disown(struct fid *copy, const struct tables *source);

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_TABLES_H
#define PROV_CORE_TABLES_H

/*
 * Swaps an object's ops tables, in place, for copies whose slots lead to our entry points. The
 * application keeps the provider's own object, so nothing that carries a fid needs translating.
 */

#include <fiscope/hook.h>

#include "src/base.h"

/* Each kind of table, its type, and its position among an object's table pointers. */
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
#define MOST_TABLES 8

#define DECLARE_KIND(name, type, position) TABLE_##name,
#define DECLARE_POSITION(name, type, position) POSITION_##name = (position),
#define DECLARE_TYPE(name, type, position) typedef struct type table_##name;
enum table_kind { TABLE_NONE, TABLE_KINDS(DECLARE_KIND) TABLE_KIND_COUNT };
enum { TABLE_KINDS(DECLARE_POSITION) };
TABLE_KINDS(DECLARE_TYPE)

#define ORIGINAL(obj, name) ((table_##name *)LOAD((obj)->original[POSITION_##name]))

typedef void (*table_slot)(void);

/* Room for the longest table, and for slots that later releases of libfabric add. */
struct table {
	size_t size;
	table_slot slots[23];
};

struct obj;

/* Takes over the tables that are not ours, those that the provider has since replaced too. */
void tables_take(struct obj *obj);
/* Gives back those from a position on. */
void tables_return(struct obj *obj, unsigned int from);
/* Puts the provider's tables into a new object that it made by copying a hooked one. */
void tables_disown(struct fid *copy, const struct obj *source);

#endif

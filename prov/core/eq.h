/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_EQ_H
#define PROV_CORE_EQ_H

/*
 * An application can write any bytes to an EQ, so the fid in a connection event is never
 * dereferenced.
 */

#include "prov/core/obj.h"

/*
 * An event's fid is trusted only if its object was passed to eq_expect(), and not since to
 * eq_unexpect(). All three functions here need objs_lock().
 */
int eq_expect(struct obj *obj);
void eq_unexpect(struct obj *obj);
/* Returns the open object whose connection event the read returned, or NULL. */
struct obj *eq_connection_of(const struct fiscope_op *read);

#endif

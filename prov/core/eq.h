/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_EQ_H
#define PROV_CORE_EQ_H

/* Connection events. An application can write any bytes to an EQ, so no fid in one is followed. */

#include "prov/core/obj.h"

/* An event's fid is trusted only if its object was offered here. These need objs_lock(). */
int eq_expect(struct obj *obj);
void eq_unexpect(struct obj *obj);
/* The open object that a read of an EQ has returned a connection event of, or NULL. */
struct obj *eq_connection_of(const struct fiscope_op *read);

#endif

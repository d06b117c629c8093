/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/fabric.h"

#include <string.h>

#include "prov/core/jump.h"
#include "prov/core/libfabric.h"
#include "prov/core/process.h"
#include "prov/core/thread.h"
#include "prov/core/ticker.h"
#include "prov/core/warn.h"

struct fabric {
	struct obj obj;
	bool classified;
};

static const struct obj_class fabric_class = {
	.size = sizeof(struct fabric),
	.tables = (const enum table_kind[]){ TABLE_fabric, TABLE_NONE },
};

int fabric_interpose(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *hooked)
{
	const struct fi_provider *provider = hooked;
	struct obj *obj;

	/* An offload provider is part of the one that opened it. */
	if (!strncmp(provider->name, "off_", strlen("off_")))
		return -FI_ENOSYS;
	libfabric_bind();
	jump_check_stack();
	obj = obj_create(&attr->fabric->fid, FISCOPE_CLASS_FABRIC, &fabric_class, NULL, NULL);
	if (obj) {
		obj->pub.hooked = provider;
		obj->pub.provider = provider->name;
		obj->pub.domain = "";
		obj->pub.inner = thread_is_nested();
	}
	*fabric = attr->fabric;
	return 0;
}

/*
 * Nothing marks the fabric that rxm or rxd opens inside its own fi_fabric(), but the first call on
 * it comes from inside another libfabric call. The decision is never revised, since tcp later makes
 * nested calls on the application's fabric too.
 */
void fabric_classify(struct obj *obj)
{
	struct fabric *fabric = (struct fabric *)obj;
	bool inner, wanted, announced = false;

	if (LOAD_ACQUIRE(fabric->classified))
		return;
	inner = obj->pub.inner || thread_is_nested();
	/*
	 * After an allocation has failed, a thread may be in a call without being marked so, and a
	 * stacked provider's fabric could pass for the application's. So no more fabrics are
	 * hooked.
	 */
	wanted = !memory_was_short() && process_start() && (!inner || chain.sees_inner);
	if (wanted && !inner)
		ticker_hold();
	objs_lock();
	if (!fabric->classified) {
		obj->pub.inner = inner;
		announced = wanted && obj_announce(obj, NULL);
		STORE_RELEASE(fabric->classified, true);
	}
	objs_unlock();
	if (wanted && !inner && !announced)
		ticker_release();
}

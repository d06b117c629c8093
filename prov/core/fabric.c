/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "prov/core/chain.h"
#include "prov/core/classes.h"

struct fabric {
	struct obj obj;
	bool classified;
};

const struct obj_class fabric_class = {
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
	obj = obj_create(&attr->fabric->fid, FISCOPE_CLASS_FABRIC, NULL, NULL);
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
 * Nothing marks the fabric that rxm or rxd opens inside its own fi_fabric(), but its first call
 * comes from inside another. The choice is final: tcp later nests calls on the application's.
 */
void fabric_classify(struct obj *obj)
{
	struct fabric *fabric = (struct fabric *)obj;
	bool inner, wanted;

	if (LOAD_ACQUIRE(fabric->classified))
		return;
	inner = obj->pub.inner || thread_is_nested();
	/* A call that found no memory was not entered, so what is beneath it may not look nested. */
	wanted = !memory_was_short() && chain_start() && (!inner || chain.sees_inner);
	objs_lock();
	if (!fabric->classified) {
		obj->pub.inner = inner;
		if (wanted)
			obj_announce(obj, NULL);
		STORE_RELEASE(fabric->classified, true);
	}
	objs_unlock();
}

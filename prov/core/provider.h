/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_PROVIDER_H
#define PROV_CORE_PROVIDER_H

/* A hook presents itself to libfabric as a provider, with these helpers. */

#include <stdlib.h>

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <rdma/providers/fi_prov.h>

#include "src/text/text.h"

#define HOOK_PROVIDER(hook_name, open_fabric)                                                      \
	{                                                                                          \
		.version = FI_VERSION(1, 0), .fi_version = FI_VERSION(1, 17), .name = (hook_name), \
		.fabric = (open_fabric),                                                           \
	}

static inline int decline_fabric(struct fi_fabric_attr *attr UNUSED,
				 struct fid_fabric **fabric UNUSED, void *context UNUSED)
{
	return -FI_ENOSYS;
}

/*
 * Returns the hook's position in FI_HOOK, where 0 is nearest the provider, or -1 if it is not
 * named. libfabric also reads a file of settings, so param_get is tried first. Until libfabric has
 * initialized that gives nothing, and the environment is used.
 */
static inline int place_in_fi_hook(const char *name, __typeof__(fi_param_get) *param_get)
{
	char *hooks = NULL;

	param_get(NULL, "hook", &hooks);
	return text_list_find(hooks ? hooks : secure_getenv("FI_HOOK"), ';', name);
}

#endif

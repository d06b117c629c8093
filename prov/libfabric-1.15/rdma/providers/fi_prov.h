/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_LIBFABRIC_1_15_FI_PROV_H
#define PROV_LIBFABRIC_1_15_FI_PROV_H

/* libfabric 1.15 installs no headers for providers. This is the part of its ABI that we use. */

#include <rdma/fabric.h>

struct fi_provider {
	uint32_t version;
	uint32_t fi_version;
	struct fi_context context;
	const char *name;
	int (*getinfo)(uint32_t version, const char *node, const char *service, uint64_t flags,
		       const struct fi_info *hints, struct fi_info **info);
	int (*fabric)(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context);
	void (*cleanup)(void);
};

int fi_param_define(const struct fi_provider *provider, const char *name, enum fi_param_type type,
		    const char *help, ...);
int fi_param_get(struct fi_provider *provider, const char *name, void *value);

#define fi_param_get_str fi_param_get

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_OLD_FABRIC_H
#define PROV_CORE_OLD_FABRIC_H

/*
 * libfabric 1.17 added a slot to the end of three tables. With older headers they are declared
 * here, so that such a build still intercepts those calls when it meets a later library.
 */

#include <fiscope/hook.h>

#if FI_MAJOR_VERSION == 1 && FI_MINOR_VERSION < 17
struct fi_ops_fabric_1_17 {
	struct fi_ops_fabric;
	int (*domain2)(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
		       uint64_t flags, void *context);
};

struct fi_ops_domain_1_17 {
	struct fi_ops_domain;
	int (*endpoint2)(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
			 uint64_t flags, void *context);
};

struct fi_ops_collective_1_17 {
	struct fi_ops_collective;
	ssize_t (*barrier2)(struct fid_ep *ep, fi_addr_t group, uint64_t flags, void *context);
};

#define fi_ops_fabric fi_ops_fabric_1_17
#define fi_ops_domain fi_ops_domain_1_17
#define fi_ops_collective fi_ops_collective_1_17
#endif

#endif

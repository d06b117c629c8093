/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_NIC_SCAN_H
#define SRC_NIC_SCAN_H

/* Reads RDMA ports from sysfs, with libc alone. */

#include <string.h>

#include <fiscope/nic.h>

#include "src/system/system.h"

#define NIC_SYSFS "/sys"
#define NIC_DEVICES "/class/infiniband"
#define NIC_CXI_DEVICES "/class/cxi"

/* Returns 0 or a negative errno. The array is in natural order, and the caller frees it. */
int nic_scan(const char *sysfs, struct fiscope_nic **ports, size_t *count);

/* Returns whether this machine has a device of that name. */
bool nic_exists(const char *device);

/* Reads "2.5" as 2500 in any locale. Returns the text after the number, or NULL. */
const char *nic_parse_gbps(const char *text, uint32_t *mbps);

static inline bool nic_is_active(const struct fiscope_nic *nic)
{
	return !strcmp(nic->state, "active");
}

/* Only Soft-RoCE and soft iWARP have a "parent" file, which names their netdev. */
static inline bool nic_is_software(const char *device)
{
	char netdev[32];

	return read_small_file(netdev, sizeof(netdev), NIC_SYSFS NIC_DEVICES "/%s/parent", device) >
	       0;
}

/* A libfabric domain is named after its device, as in "rxe0" or "rxe0-dgram". */
static inline bool nic_has_domain(const char *device, const char *domain)
{
	size_t len = strlen(device);

	return !strncmp(domain, device, len) && (!domain[len] || domain[len] == '-');
}

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef FISCOPE_NIC_H
#define FISCOPE_NIC_H

/* Finds RDMA ports; see fiscope_nic(3). Link with `pkg-config --libs fiscope-nic`. */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FISCOPE_NIC_API __attribute__((visibility("default")))

/* One port of one device. Text that could not be read is "". Grows at the end only. */
struct fiscope_nic {
	char name[64]; /* of the device */
	unsigned int port;
	char state[16]; /* "active", "down", "init", "armed"... */
	char link[16]; /* "ib", "eth" or "cxi" */
	char netdev[16];
	uint32_t mbps; /* 0 if unknown */
	int numa; /* -1 if unknown */
	const char *removed_by; /* the terms that it failed; NULL while it matches */
};

struct fiscope_nics;

/* Lists every port under sysfs, or under /sys if that is NULL. Returns 0 or a negative errno. */
FISCOPE_NIC_API int fiscope_nics_open(const char *sysfs, struct fiscope_nics **nics);
FISCOPE_NIC_API void fiscope_nics_close(struct fiscope_nics *nics);

/* Removes the ports that fail. Returns how many are left, or a negative errno and removes none. */
FISCOPE_NIC_API int fiscope_nics_filter(struct fiscope_nics *nics, const char *filter);
/* Why the latest filter was refused. */
FISCOPE_NIC_API const char *fiscope_nics_error(const struct fiscope_nics *nics);

/* The nth port that is left, or that was removed, in natural order; NULL past the last. */
FISCOPE_NIC_API const struct fiscope_nic *fiscope_nics_get(const struct fiscope_nics *nics,
							   size_t n);
FISCOPE_NIC_API const struct fiscope_nic *fiscope_nics_removed(const struct fiscope_nics *nics,
							       size_t n);

#ifdef __cplusplus
}
#endif

#endif

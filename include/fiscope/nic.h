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

/* This describes one port of one device. Unreadable text is "". Members are added at the end. */
struct fiscope_nic {
	char name[64]; /* This is the device's name. */
	unsigned int port;
	char state[16]; /* Examples are "active", "down", "init" and "armed". */
	char link[16]; /* This is "ib", "eth" or "cxi". */
	char netdev[16];
	uint32_t mbps; /* The speed is 0 if unknown. */
	int numa; /* The node is -1 if unknown. */
	/* These filter terms removed the port. It is NULL for a port that remains. */
	const char *removed_by;
};

struct fiscope_nics;

/* Lists every port under sysfs, or under /sys if that is NULL. Returns 0 or a negative errno. */
FISCOPE_NIC_API int fiscope_nics_open(const char *sysfs, struct fiscope_nics **nics);
FISCOPE_NIC_API void fiscope_nics_close(struct fiscope_nics *nics);

/*
 * Removes the ports that do not match the filter. Returns how many are left, or a negative errno
 * and removes none.
 */
FISCOPE_NIC_API int fiscope_nics_filter(struct fiscope_nics *nics, const char *filter);
/* Returns the reason why the latest filter was refused. */
FISCOPE_NIC_API const char *fiscope_nics_error(const struct fiscope_nics *nics);

/* These return the nth remaining or removed port, in natural order, or NULL past the last. */
FISCOPE_NIC_API const struct fiscope_nic *fiscope_nics_get(const struct fiscope_nics *nics,
							   size_t n);
FISCOPE_NIC_API const struct fiscope_nic *fiscope_nics_removed(const struct fiscope_nics *nics,
							       size_t n);

#ifdef __cplusplus
}
#endif

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/packet/node.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "src/system/system.h"

/* Each process in a group (see node.h) holds a read lock on the byte at group << PID_BITS | pid. */
#define PID_BITS 22
#define GROUP_BITS 40
#define TIMEOUT_NS (30 * NS_PER_S)
#define RETRY_NS (2 * NS_PER_MS)

int node_open(struct owned_fd *node)
{
	return owned_fd_open(node, "/proc/self/ns/net", O_RDONLY);
}

int node_lock(int node, bool waits)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + TIMEOUT_NS;

	while (flock(node, LOCK_EX | LOCK_NB)) {
		if (errno != EWOULDBLOCK)
			return -errno;
		if (!waits || clock_ns(CLOCK_MONOTONIC) > deadline)
			return -EBUSY;
		sleep_ns(RETRY_NS);
	}
	return 0;
}

void node_unlock(int node)
{
	flock(node, LOCK_UN);
}

uint64_t node_set_group(struct packet_id id)
{
	return hash_u64((uint64_t)id.job << 32 | id.set) >> (64 - GROUP_BITS);
}

uint64_t node_site_group(const struct packet_site *site)
{
	return node_set_group(site->id) ^ (site->number + 1U);
}

uint64_t node_device_group(const struct packet_site *site, uint32_t resource)
{
	return hash_u64(hash_bytes(site->rdma_device, strlen(site->rdma_device)) + resource) >>
	       (64 - GROUP_BITS);
}

static struct flock range(short type, uint64_t group, pid_t first, off_t count)
{
	return (struct flock){ .l_type = type,
			       .l_whence = SEEK_SET,
			       .l_start = (off_t)(group << PID_BITS) + first,
			       .l_len = count };
}

int node_join(int node, uint64_t group)
{
	struct flock own = range(F_RDLCK, group, getpid(), 1);

	return fcntl(node, F_OFD_SETLK, &own) ? -errno : 0;
}

void node_leave(int node, uint64_t group)
{
	struct flock own = range(F_UNLCK, group, getpid(), 1);

	fcntl(node, F_OFD_SETLK, &own);
}

static bool others_hold(int node, uint64_t group, pid_t first, off_t count)
{
	struct flock probe = range(F_WRLCK, group, first, count);

	return !fcntl(node, F_OFD_GETLK, &probe) && probe.l_type != F_UNLCK;
}

bool node_has_others(int node, uint64_t group)
{
	return others_hold(node, group, 0, 1 << PID_BITS);
}

bool node_has_member(int node, uint64_t group, pid_t pid)
{
	return pid == getpid() || others_hold(node, group, pid, 1);
}

bool node_leads(int node, uint64_t group)
{
	return !others_hold(node, group, 0, getpid());
}

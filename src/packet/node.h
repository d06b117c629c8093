/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_PACKET_NODE_H
#define SRC_PACKET_NODE_H

/*
 * How the processes of a node agree: by locks on their network namespace, which is what tc rules
 * belong to. That takes no file, and the kernel lets go of a process's locks however it ends.
 */

#include "src/packet/backend.h"
#include "src/system/descriptor.h"

/* These return a negative errno on failure. Closing the descriptor gives up everything. */
int node_open(struct owned_fd *node);
/* Excludes the other processes while rules are installed, counted or removed. */
int node_lock(int node, bool waits);
void node_unlock(int node);

/* A group is the users of a set, or the one process that holds one of its sites. */
uint64_t node_set_group(struct packet_id id);
uint64_t node_site_group(const struct packet_site *site);
/* Or the holder of something that the site's device has few of, which the back end numbers. */
uint64_t node_device_group(const struct packet_site *site, uint32_t resource);

int node_join(int node, uint64_t group);
void node_leave(int node, uint64_t group);
bool node_has_others(int node, uint64_t group);
bool node_has_member(int node, uint64_t group, pid_t pid);
/* True for exactly one member. */
bool node_leads(int node, uint64_t group);

#endif

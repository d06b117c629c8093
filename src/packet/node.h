/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_PACKET_NODE_H
#define SRC_PACKET_NODE_H

/*
 * A node's processes coordinate through locks on their network namespace, to which tc rules belong.
 * That needs no file, and the kernel releases a process's locks even if it is killed.
 */

#include "src/packet/backend.h"
#include "src/system/descriptor.h"

/* These return a negative errno on failure. Closing the descriptor releases every lock. */
int node_open(struct owned_fd *node);
/* Excludes the other processes while rules are installed, counted or removed. */
int node_lock(int node, bool waits);
void node_unlock(int node);

/*
 * A group is a numbered set of processes. node_set_group() is for those that use one rule set, and
 * node_site_group() for the one that has installed its rules on one device and direction.
 */
uint64_t node_set_group(struct packet_id id);
uint64_t node_site_group(const struct packet_site *site);
/* A group can also be the holder of a scarce resource of the device, which the back end numbers. */
uint64_t node_device_group(const struct packet_site *site, uint32_t resource);

int node_join(int node, uint64_t group);
void node_leave(int node, uint64_t group);
bool node_has_others(int node, uint64_t group);
bool node_has_member(int node, uint64_t group, pid_t pid);
/* Returns true in the group's member with the lowest pid. */
bool node_leads(int node, uint64_t group);

#endif

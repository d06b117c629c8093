/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef FABTESTS_COMMON_RIG_H
#define FABTESTS_COMMON_RIG_H

/* Opens libfabric for a test program: a domain, and connectionless endpoints on it. */

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#define RIG_API FI_VERSION(1, 17)

/* A failure ends the program through this, which is _exit() unless the program changes it. */
extern void (*rig_exit)(int status) __attribute__((noreturn));
_Noreturn void rig_fail(const char *file, int line, const char *what, long value);

/* Ends the program unless the call succeeds. */
#define MUST(call) rig_must(__FILE__, __LINE__, #call, (long)(call))
#define EXPECT(condition) ((condition) ? (void)0 : rig_fail(__FILE__, __LINE__, #condition, 0))

static inline long rig_must(const char *file, int line, const char *call, long ret)
{
	if (ret < 0)
		rig_fail(file, line, call, ret);
	return ret;
}

struct rig {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	uint64_t next_key;
};

struct node {
	struct fid_ep *ep;
	struct fid_cq *cq;
	fi_addr_t addr;
	size_t completions; /* node_poll() counts what it reads here. */
};

/* Returns hints for an RDM endpoint, for the caller to adjust. rig_open() frees them. */
struct fi_info *rig_hints(const char *provider, uint64_t caps);
void rig_open(struct rig *rig, struct fi_info *hints);
void rig_close(struct rig *rig);
/* Registers a buffer for every kind of access. */
struct fid_mr *rig_register(struct rig *rig, void *buf, size_t len);
/* Returns the address that a peer must use for a registered buffer. */
uint64_t rig_remote_address(const struct rig *rig, const void *buf);

/* The node has one CQ for both directions. bind_flags may add FI_SELECTIVE_COMPLETION. */
void node_open(struct node *node, struct rig *rig, enum fi_cq_format format, uint64_t bind_flags);
/* Enables node->ep and inserts its address. */
void node_enable(struct node *node, struct rig *rig);
void node_close(struct node *node);
/* Reads the CQ once. An error entry ends the program. */
void node_poll(struct node *node);

/* Polls both nodes for as long as a post is refused, and counts the refusals. */
#define POST(call, a, b, refusals)                             \
	do {                                                   \
		ssize_t post_ret;                              \
                                                               \
		while ((post_ret = (call)) == -FI_EAGAIN) {    \
			(refusals)++;                          \
			node_poll(a);                          \
			node_poll(b);                          \
		}                                              \
		rig_must(__FILE__, __LINE__, #call, post_ret); \
	} while (0)

/* Polls both nodes until they have read this many completions in all. */
void nodes_await(struct node *a, struct node *b, size_t total);

uint64_t rig_now_ns(void);

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef FABTESTS_MOCK_PROVIDER_H
#define FABTESTS_MOCK_PROVIDER_H

#include <rdma/fi_ext.h>

#include "fabtests/mock/mock.h"
#include "src/base/base.h"

#define MAX_ADDRESSES 64

struct tables {
	struct fi_ops fid;
	struct fi_ops_fabric fabric;
	struct fi_ops_domain domain;
	struct fi_ops_mr mr;
	struct fi_ops_av av;
	union {
		struct fi_ops_cq cq;
		struct mock_cq_ops later_cq;
	};
	struct fi_ops_eq eq;
	struct fi_ops_cntr cntr;
	struct fi_ops_wait wait;
	struct fi_ops_poll poll;
	struct fi_ops_ep ep;
	struct fi_ops_cm cm;
	struct fi_ops_msg msg;
	struct fi_ops_rma rma;
	struct fi_ops_tagged tagged;
	struct fi_ops_atomic atomic;
	struct fi_ops_collective collective;
};

struct entry {
	struct fi_cq_err_entry fields;
	uint64_t due;
};

struct side {
	struct object *cq;
	struct object *counter;
	uint64_t op_flags;
	bool selective;
};

/* One structure serves every class of object. */
struct object {
	union {
		struct fid fid;
		struct fid_fabric fabric;
		struct fid_domain domain;
		struct fid_ep ep;
		struct fid_av av;
		struct fid_cq cq;
		struct fid_eq eq;
		struct fid_cntr cntr;
		struct fid_wait wait;
		struct fid_poll poll;
		struct fid_mr mr;
	};
	const struct object *self;
	struct object *parent;
	unsigned int opens;
	/* This counts children and bound endpoints. Any of them makes a close fail. */
	unsigned int users;
	struct object *reused; /* This region or context is returned again. */
	struct fid *beneath[2]; /* The object opened these through the public calls. */
	struct side sides[2]; /* Index 1 is for receives. */
	struct fi_ops_msg *own_msg;
	uint64_t value; /* This is a counter's value, or an endpoint's name. */
	uint64_t addresses[MAX_ADDRESSES]; /* An entry is 0 if it is unused. */
	struct fid_peer_cq *owner;
	size_t entry_size;
	struct entry *entries;
	size_t entry_count;
};

static inline struct object *object_of(const void *fid)
{
	return (struct object *)fid;
}

extern struct mock_script script;
/* Replacements behave as the usual tables do, and the log tells them apart. */
extern struct tables usual, replacement, odd;

/* slots.c */
void tables_build(void);

/* objects.c */
ssize_t object_call(struct object *object, const struct fiscope_op *op);
bool is_ours(const struct fid *fid);
int open_cq(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq);
int open_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context);

/* queues.c */
ssize_t transfer(struct object *ep, const struct fiscope_op *op);
void cq_push(struct fid_cq *cq, const struct fi_cq_err_entry *entry);
ssize_t cq_take(struct object *cq, void *entries, size_t count, fi_addr_t *sources);
ssize_t cq_take_error(struct object *cq, struct fi_cq_err_entry *error);

/* provider.c */
extern struct fi_provider mock_provider;

#endif

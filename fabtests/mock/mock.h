/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef FABTESTS_MOCK_MOCK_H
#define FABTESTS_MOCK_MOCK_H

/*
 * A libfabric provider for one thread that moves no data. A test steers it through the script
 * that fi_open_ops(any object, MOCK_SCRIPT) returns; there is one script for the process.
 */

#include <stdio.h>

#include <fiscope/hook.h>

#define MOCK_SCRIPT "mock script"
#define MOCK_MOST_ARGUMENTS 16
#define MOCK_UNKNOWN_SLOT_ANSWER 4711

/* What real providers do to their objects. Set them before the object opens. */
enum mock_quirk {
	/* verbs: ep->msg is allocated, written through at enable and freed at close. */
	MOCK_OWNS_MSG_TABLE = 1 << 0,
	/* tcp: enabling an endpoint compares domain->ops, and opens a domain and a context. */
	MOCK_MULTIPLEXES = 1 << 1,
	/* cxi, opx, and shm with a peer: enabling replaces the endpoint's data tables. */
	MOCK_REPLACES_DATA_TABLES = 1 << 2,
	/* psm3: binding a queue or setting flags replaces ep->tagged. */
	MOCK_REPLACES_TAGGED_TABLE = 1 << 3,
	/* efa, opx: enabling an endpoint replaces its queues' tables. */
	MOCK_REPLACES_CQ_TABLE = 1 << 4,
	/* verbs, psm3: one region for a buffer, one object for both contexts of an index. */
	MOCK_REUSES_OBJECTS = 1 << 5,
	/* efa, lnx: opening a domain opens another fabric beneath it. */
	MOCK_STACKS = 1 << 6,
	/* Tables that understate their size, lack slots, or are missing altogether. */
	MOCK_ODD_TABLES = 1 << 7,
	/* cxi, psm3: a queue of no stated format gets one, which is written back. */
	MOCK_PICKS_FORMAT = 1 << 8,
};

/* As FI_WARN, as FI_WARN_SPARSE, and as cxi warns before it aborts: whatever the log's level. */
enum mock_warning { MOCK_WARNS, MOCK_WARNS_SPARSELY, MOCK_WARNS_ALWAYS };

struct mock_call {
	enum fiscope_op_code code;
	const void *self;
	uint64_t arguments[MOCK_MOST_ARGUMENTS];
};

/* A CQ's table as a later libfabric might have it. */
struct mock_cq_ops {
	struct fi_ops_cq known;
	int (*unknown)(struct fid_cq *cq);
};

struct mock_script {
	unsigned int quirks;
	FILE *log; /* gets a line for each call that fiscope/ops.h lists */
	struct mock_call last;
	uint64_t calls;

	/* So many of the next calls do nothing but return the answer. */
	unsigned int answers;
	ssize_t answer;

	uint64_t call_ns; /* spent in each transfer call */
	uint64_t completion_ns; /* from the call's return until its entry can be read */
	uint64_t *clock; /* if set, waiting advances this instead of spinning */
	bool registration_hangs;
	bool holds; /* transfers write no entry; the test calls complete() */

	/* An entry with err set is an error. */
	void (*complete)(struct fid_cq *cq, const struct fi_cq_err_entry *entry);
	void (*warn)(enum mock_warning manner, int line, const char *text);
	/* Extensions as efa has them: they take and make the provider's private objects. */
	bool (*owns)(const struct fid *fid);
	int (*cq_open_ext)(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq);
};

static inline struct mock_script *mock_script_of(struct fid *fid)
{
	void *script = NULL;

	return fi_open_ops(fid, MOCK_SCRIPT, 0, &script, NULL) ? NULL : script;
}

#endif

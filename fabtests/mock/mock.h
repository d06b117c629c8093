/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef FABTESTS_MOCK_MOCK_H
#define FABTESTS_MOCK_MOCK_H

/*
 * The mock is a single-threaded libfabric provider that moves no data. A test controls it through
 * the script that fi_open_ops(any object, MOCK_SCRIPT) returns. A process has one script.
 */

#include <stdio.h>

#include <fiscope/hook.h>

#define MOCK_SCRIPT "mock script"
#define MOCK_MAX_ARGUMENTS 16
#define MOCK_UNKNOWN_SLOT_ANSWER 4711

/* Each quirk copies what the real providers named do. Set it before the object opens. */
enum mock_quirk {
	/* As in verbs, ep->msg is allocated, written through at enable and freed at close. */
	MOCK_OWNS_MSG_TABLE = 1 << 0,
	/* As in tcp, fi_enable() compares domain->ops, and opens a domain and a context. */
	MOCK_MULTIPLEXES = 1 << 1,
	/* As in cxi, opx, and shm with a peer, enabling replaces the endpoint's data tables. */
	MOCK_REPLACES_DATA_TABLES = 1 << 2,
	/* As in psm3, binding a queue or setting flags replaces ep->tagged. */
	MOCK_REPLACES_TAGGED_TABLE = 1 << 3,
	/* As in efa and opx, enabling an endpoint replaces its queues' tables. */
	MOCK_REPLACES_CQ_TABLE = 1 << 4,
	/* As in verbs and psm3, regions and contexts are cached and returned again. */
	MOCK_REUSES_OBJECTS = 1 << 5,
	/* As in efa and lnx, opening a domain opens another fabric beneath it. */
	MOCK_STACKS = 1 << 6,
	/* Tables understate their size, lack slots, or are missing altogether. */
	MOCK_ODD_TABLES = 1 << 7,
	/* As in cxi and psm3, a queue of no stated format gets one, which is written back. */
	MOCK_PICKS_FORMAT = 1 << 8,
};

/* The mock warns as FI_WARN does, as FI_WARN_SPARSE does, or at any log level as cxi does. */
enum mock_warning { MOCK_WARNS, MOCK_WARNS_SPARSELY, MOCK_WARNS_ALWAYS };

struct mock_call {
	enum fiscope_op_code code;
	const void *self;
	uint64_t arguments[MOCK_MAX_ARGUMENTS];
};

/* A later libfabric might add a slot to a CQ's table like this. */
struct mock_cq_ops {
	struct fi_ops_cq known;
	int (*unknown)(struct fid_cq *cq);
};

struct mock_script {
	unsigned int quirks;
	FILE *log; /* This gets a line for each call that fiscope/ops.h lists. */
	struct mock_call last;
	uint64_t calls;

	/* This many of the next calls do nothing but return the answer. */
	unsigned int answers;
	ssize_t answer;

	uint64_t call_ns; /* Each transfer call takes this long. */
	uint64_t completion_ns; /* An entry can be read this long after its call returns. */
	uint64_t *clock; /* If this is set, waiting advances it instead of spinning. */
	bool registration_hangs;
	bool holds; /* Transfers write no entry, and the test calls complete(). */

	/* An entry with err set is an error. */
	void (*complete)(struct fid_cq *cq, const struct fi_cq_err_entry *entry);
	void (*warn)(enum mock_warning manner, int line, const char *text);
	/* Like efa's, these extensions take and create the provider's private objects. */
	bool (*owns)(const struct fid *fid);
	int (*cq_open_ext)(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq);
};

static inline struct mock_script *mock_script_of(struct fid *fid)
{
	void *script = NULL;

	return fi_open_ops(fid, MOCK_SCRIPT, 0, &script, NULL) ? NULL : script;
}

#endif

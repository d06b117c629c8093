/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef FABTESTS_STEER_STAGE_H
#define FABTESTS_STEER_STAGE_H

/* A sender and two receivers in one process, with all that each CQ has delivered. */

#include <string.h>

#include <fiscope/steer.h>

#include "fabtests/common/rig.h"
#include "src/base/base.h"

#define MAX_EVENTS 256
#define SLOT_SIZE 64
#define MARKER_TAG 0xffff

enum { SENDER, FIRST, SECOND, ROLES };

struct event {
	struct fi_cq_tagged_entry entry;
	int error;
	uint64_t time;
};

struct actor {
	struct node node;
	struct event events[MAX_EVENTS];
	size_t count;
};

/* How the sender differs from the receivers. */
struct setup {
	enum fi_cq_format format;
	enum fi_wait_obj wait_obj;
	bool in_wait_set;
	bool selective;
	bool counted;
	bool threaded;
};

struct slot {
	struct fi_context2 context;
	char bytes[SLOT_SIZE];
};

struct stage {
	struct rig rig;
	struct fiscope_steer_ops *steer;
	struct actor actors[ROLES];
	struct fid_cntr *counter;
	struct fid_wait *wait_set;
	struct fid_mr *mr;
	struct slot slots[4 * MAX_EVENTS];
	size_t slots_used;
};

extern struct stage stage;

struct scenario {
	const char *name;
	void (*run)(void);
	struct setup setup;
};

extern const struct scenario action_scenarios[], contract_scenarios[];

#define EP(role) (stage.actors[role].node.ep)
#define CQ(role) (stage.actors[role].node.cq)
#define ADDR(role) (stage.actors[role].node.addr)
#define DESC fi_mr_desc(stage.mr)

/* Reads every CQ for as long as a post is refused. */
#define RETRY(call)                                             \
	do {                                                    \
		ssize_t retry_ret;                              \
                                                                \
		while ((retry_ret = (call)) == -FI_EAGAIN)      \
			poll_all();                             \
		rig_must(__FILE__, __LINE__, #call, retry_ret); \
	} while (0)

void stage_open(const char *provider, const struct setup *setup);
void stage_close(void);

void add_rules(const char *rules);
struct fiscope_steer_totals totals_of(const char *rule);

struct slot *new_slot(const char *text);
/* The sender's fi_tsend() of a slot, which is also its context. */
struct slot *send_to(int role, uint64_t tag, const char *text);
/* No wildcard, which shm 1.17 would not match with a message that came first. */
struct slot *receive_at(int role, uint64_t tag);

void poll_actor(int role);
void poll_all(void);
/* The nth event of an actor, from 0, once it has come. */
const struct event *await_event(int role, size_t n);
/* No message with tag 7 waits there. They keep their order, so all have come once a marker has. */
void expect_nothing_more_at(int role);

#endif

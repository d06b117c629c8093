/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_STEER_H
#define PROV_STEER_STEER_H

/* The parts of steer that deal in rules. Those that deal in completions are in held.h. */

#include <pthread.h>
#include <stdio.h>

#include <fiscope/steer.h>

#include "src/rules/match.h"
#include "src/rules/meter.h"

#define MOST_COPIES 64

extern struct fiscope_hook steer __attribute__((visibility("hidden")));

/* What steer keeps in a slot of an object or a thread. */
#define STATE_IN(slots) ((slots).data[steer.slot])

struct rule_state {
	uint64_t reported_hits;
	uint64_t spare_candidate; /* a number that a refused operation gave back; else 0 */
	struct guarded_meter {
		pthread_mutex_t lock;
		struct meter meter;
	} * meter;
};

/* One rule's part in an operation, to be counted or undone once its fate is known. */
struct step {
	struct rule *rule;
	uint64_t candidate; /* 0 if the rule does not number them */
	struct meter_charge charge;
	bool hit;
	bool unhonoured;
};

/* A thread that posts transfers. */
struct poster {
	const struct rule_set *set; /* in use, from post to done; else NULL */
	struct step *steps;
	size_t step_count;
	size_t step_room;
	struct poster *next;
};

/* What the rules ask for one transfer. */
struct plan {
	bool alters;
	bool refused; /* a meter found it red */
	bool unposted; /* dropped, or failed with error */
	bool adds_data;
	int error;
	fi_addr_t addr;
	uint64_t tag;
	uint64_t data;
	uint64_t delay;
	size_t copy_count;
	fi_addr_t copies[MOST_COPIES];
};

enum counted { COUNTS_SENDS, COUNTS_RECEIVES, COUNTS_READS, COUNTS_WRITES, COUNTED_KINDS };

struct endpoint {
	uint32_t number; /* from 0, in order of opening */
	bool carries_data;
	struct counter *counters[COUNTED_KINDS];
};

/* installed.c: the set in force */
/* The set, which lasts until installed_leave(); NULL if it has no rule on operations. */
const struct rule_set *installed_enter(struct fiscope_op *op);
void installed_leave(struct poster *poster);
/* Returns whether the set that was in force is out of every thread's hands. */
bool installed_swap(const struct rule_set *set);
void installed_forked(void);

/* install.c: these return 0 or a negative libfabric error, and emit every outcome */
int install_text(const char *bytes, size_t len, bool replaces, const char *source,
		 struct rule_errors *errors);
int install_file(const char *path, struct rule_errors *errors);
/* Removes every rule if count is 0. */
int install_remove(const char *const *names, size_t count, struct rule_errors *errors);
int install_query(const char *name, struct fiscope_steer_totals *totals);
int install_name_object(const char *name, enum fiscope_steer_object kind, void *object,
			void *ibv_context);
void install_list(FILE *out);
void install_emit_refusals(const struct rule_errors *errors, const char *source, uint64_t start);
void install_tick(uint64_t now);
void install_stop(void);
void install_forked(void);

/* decide.c */
void decide(struct poster *poster, struct fiscope_op *op, struct plan *plan);
/* Counts the hits, or takes the decision back if the transfer was refused for now. */
void decision_settle(struct poster *poster, const struct fiscope_op *op);

/* act.c */
/* The call that is like this send but carries remote CQ data; FISCOPE_OP_NONE if there is none. */
enum fiscope_op_code variant_with_data(enum fiscope_op_code code);
/* Returns what the application's call does. */
ssize_t act(const struct fiscope_op *op, const struct plan *plan);

/* endpoint.c */
int endpoint_opened(struct fiscope_obj *obj, const struct fiscope_op *op);
void endpoint_closed(struct fiscope_obj *obj);
void endpoint_bound(const struct fiscope_op *bind);
struct endpoint *endpoint_of(const struct fiscope_obj *obj);
/* The counter that the transfer moves, or NULL. */
struct counter *endpoint_counter(const struct fiscope_op *op);
int av_opened(struct fiscope_obj *obj, const struct fiscope_op *op);
void av_closed(struct fiscope_obj *obj);
void av_changed(const struct fiscope_op *op);
/* Providers do not check an address, so a rule's must be one that the application inserted. */
bool endpoint_reaches(const struct fiscope_obj *ep, fi_addr_t addr);

/* ranks.c: -1 if the rank is not known */
int rank_of_peer(const struct fiscope_peer *peer);
void ranks_forked(void);

/* control.c */
void control_start(void);
void control_tick(uint64_t now);
void control_stop(void);
void control_forked(void);

/* api.c */
extern const struct fiscope_steer_ops steer_ops;

#endif

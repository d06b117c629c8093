/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_PACKET_PACKET_H
#define SRC_PACKET_PACKET_H

/* Puts a set's rules on packets on this node; see fiscope-packet(7). For one thread at a time. */

#include <stdio.h>

#include "src/rules/set.h"

#define PACKET_RULES_MAX 4096

enum packet_object_kind { PACKET_OBJECT_QP, PACKET_OBJECT_TIR };

/* Something of the application's that a rule can send frames to, as @name. */
struct packet_object {
	char name[RULE_NAME_MAX + 1];
	enum packet_object_kind kind;
	void *object;
	void *context; /* its struct ibv_context */
	struct packet_object *next;
};

struct packet_owner {
	const char *module_dir;
	/* Processes that give the same job share their rules. With NULL, rules stay until cleared. */
	const char *job;
	bool job_is_dir; /* so they can agree in it on who reports which frames */
	const struct packet_object *objects;
	void (*warn)(const char *name, const char *text);
};

struct packet_count {
	uint64_t hits;
	uint64_t bytes;
};

struct packet_status {
	struct rule *rule;
	enum rule_backend backend;
	uint64_t install_ns; /* 0 if another process of the job did it */
	struct packet_count count; /* this process's share; the shares add up to the whole */
	bool counted; /* the count has moved since the caller cleared this */
	bool changed; /* by the latest packet_adopt() */
};

struct packet_rules;

/* Works out what to install, and touches nothing. NULL, with errors, for a refusal. */
struct packet_rules *packet_plan(const struct rule_set *set, const struct packet_owner *owner,
				 struct rule_errors *errors);
void packet_describe(const struct packet_rules *rules, FILE *out);
/* Whether the rules stay in force after this process has ended. */
bool packet_outlives_us(const struct packet_rules *rules);
/* The set must last until this. It removes nothing, so the child of a fork may call it. */
void packet_free(struct packet_rules *rules);

/* Whole or not at all; or joins the processes of the job that have done so. */
bool packet_install(struct packet_rules *rules, struct rule_errors *errors);
/* Whether they differ in nothing but the settings of meters. */
bool packet_is_like(const struct packet_rules *a, const struct packet_rules *b);
/* Takes over from installed rules that are alike, and changes their meters. */
bool packet_adopt(struct packet_rules *rules, struct packet_rules *old, struct rule_errors *errors);
/* Reads counters, follows the job's queue pairs, and stands in for processes that have ended. */
void packet_refresh(struct packet_rules *rules);
/* Reads the counters once more. The job's last process on the node takes the rules away. */
void packet_remove(struct packet_rules *rules);

/* NULL after the last. */
struct packet_status *packet_status(struct packet_rules *rules, size_t index);
/* Whether a rule leads to it. */
bool packet_uses_object(const struct packet_rules *rules, const struct packet_object *object);

/* Rules that any fiscope has put on this node through tc. */

enum packet_state {
	PACKET_STANDING = 1 << 0, /* applied with no job */
	PACKET_RUNNING = 1 << 1,
	PACKET_LEFT_OVER = 1 << 2,
};

struct packet_found {
	char rule[RULE_NAME_MAX + 1];
	char device[16];
	enum rule_direction direction;
	enum packet_state state;
	bool in_hardware;
	struct packet_count count;
};

/* These return a negative errno, with errors, on failure. */
int packet_list(const struct packet_owner *owner,
		void (*visit)(const struct packet_found *found, void *arg), void *arg,
		struct rule_errors *errors);
/* Removes the rules in those states, of the owner's job if it has one. Returns how many. */
int packet_clear(const struct packet_owner *owner, unsigned int states, struct rule_errors *errors);
/* Whether a job with this directory may still have rules on this node. */
bool packet_left_traces(const char *job_dir);

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_PACKET_PACKET_H
#define SRC_PACKET_PACKET_H

/*
 * Installs the rules of a set that act on packets; see fiscope-packet(7). Only one thread at a time
 * may call these functions.
 */

#include <stdio.h>

#include "src/rules/set.h"

#define PACKET_RULES_MAX 4096

enum packet_object_kind { PACKET_OBJECT_QP, PACKET_OBJECT_TIR };

/* A rule can send frames to this object of the application's, as @name. */
struct packet_object {
	char name[RULE_NAME_MAX + 1];
	enum packet_object_kind kind;
	void *object;
	void *context; /* This is the object's struct ibv_context. */
	struct packet_object *next;
};

struct packet_owner {
	const char *module_dir;
	/* Processes that give the same job share their rules. With NULL, rules stay until cleared. */
	const char *job;
	/* job is a directory, which can hold the file of reported counts that ledger.c keeps. */
	bool job_is_dir;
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
	uint64_t install_ns; /* This is 0 if another process of the job installed the rule. */
	struct packet_count count; /* This is this process's share of the job's total. */
	bool counted; /* The count has changed since the caller cleared this. */
	bool changed; /* The latest packet_adopt() changed the rule. */
};

struct packet_rules;

/* Works out what to install, and changes nothing. Returns NULL, with errors, for a refusal. */
struct packet_rules *packet_plan(const struct rule_set *set, const struct packet_owner *owner,
				 struct rule_errors *errors);
void packet_describe(const struct packet_rules *rules, FILE *out);
/* Returns whether the rules stay in force after this process has exited. */
bool packet_outlives_us(const struct packet_rules *rules);
/*
 * The rule_set given to packet_plan() must last until this call. This uninstalls nothing, so a
 * forked child may call it.
 */
void packet_free(struct packet_rules *rules);

/* Installs all the rules or none, or joins the job's processes that have installed them. */
bool packet_install(struct packet_rules *rules, struct rule_errors *errors);
/* Returns whether a and b differ only in the settings of meters. */
bool packet_is_like(const struct packet_rules *a, const struct packet_rules *b);
/* Takes over installed rules for which packet_is_like() holds, and changes their meters. */
bool packet_adopt(struct packet_rules *rules, struct packet_rules *old, struct rule_errors *errors);
/* Reads counters, follows the job's queue pairs, and takes over from processes that have exited. */
void packet_refresh(struct packet_rules *rules);
/* Reads the counters once more. The job's last process on the node removes the rules. */
void packet_remove(struct packet_rules *rules);

/* Returns NULL after the last rule. */
struct packet_status *packet_status(struct packet_rules *rules, size_t index);
/* Returns whether a rule sends frames to the object. */
bool packet_uses_object(const struct packet_rules *rules, const struct packet_object *object);

/* A tc rule that any fiscope has installed on this node is in one of these states. */

enum packet_state {
	PACKET_PERSISTENT = 1 << 0, /* The rule was applied with no job. */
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
/* Removes the rules in these states, only of the owner's job if it has one. Returns how many. */
int packet_clear(const struct packet_owner *owner, unsigned int states, struct rule_errors *errors);
/* Returns whether a job with this directory may still have rules on this node. */
bool packet_left_traces(const char *job_dir);

#endif

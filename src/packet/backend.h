/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_PACKET_BACKEND_H
#define SRC_PACKET_BACKEND_H

/*
 * This is the interface of a back end (tc, verbs or mlx5) that installs rules on packets. Each is a
 * module, loaded when a rule first needs it. 'own-qps' limits a rule to the job's queue pairs.
 */

#include <net/if.h>
#include <sys/types.h>

#include "src/packet/frame.h"
#include "src/packet/packet.h"

#define PACKET_QPS_MAX 1024

/* An entry is a rule for one version of IP, or for any frame. A rule that fits both has two. */
struct packet_entry {
	struct packet_match match;
	const struct rule *rule;
	struct packet_status *status;
	uint32_t table; /* This is the index of the rule's table in site->domain->tables. */
	/* This says why the entry misses the NIC's own RoCE frames, or is NULL. */
	const char *misses_roce;
	struct packet_count total; /* The counters had this value when last read. */
	struct packet_count claimed; /* The job's processes have reported this much of total. */
};

/* An id identifies one rule set of one job. */
struct packet_id {
	uint32_t job; /* This is 0 for rules that belong to no job. */
	uint32_t set;
};

struct packet_qps {
	size_t count;
	uint32_t numbers[PACKET_QPS_MAX];
};

enum rdma_driver { DRIVER_OTHER, DRIVER_MLX4, DRIVER_MLX5 };

/* A site is one direction (ingress or egress) of one device, with the rules that act there. */
struct packet_site {
	const struct rule_domain *domain;
	const struct packet_owner *owner;
	const struct packet_backend *backend;
	enum rule_backend kind;
	enum rule_direction direction;
	char rdma_device[64]; /* This is empty if there is none. */
	char netdev[IF_NAMESIZE]; /* This is empty if there is none. */
	uint32_t port;
	enum rdma_driver driver;
	bool bypasses_kernel; /* The device's RoCE frames do not pass through the kernel. */
	/* This is the application's ibv_context, if a rule leads to one of its objects. */
	void *context;
	struct packet_id id;
	uint8_t number; /* This is the site's index among those of its rule set. */
	int node; /* This descriptor is from node_open(). */
	struct packet_entry *entries; /* These are sorted by table, and then by priority. */
	size_t entry_count;
	bool follows_qps;
	uint64_t qps_digest;
	bool held; /* This process, or the kernel on its behalf, has the rules installed. */
	/*
	 * This process failed to install the rules after their holder exited, and does not try
	 * again.
	 */
	bool abandoned;
	void *state; /* The back end owns this, and keeps no pointer into the site in it. */
	struct rule_errors *errors;
};

/* The kernel keeps this information about each entry that outlives its process. */
struct packet_trace {
	struct packet_id id;
	bool repeats_rule; /* This is the second entry of a rule. */
	struct packet_found found;
};

/* A function that returns false has called packet_refuse(). */
struct packet_backend {
	const char *action_words[ACTION_KINDS]; /* These name what each action becomes. */
	bool (*check)(struct packet_site *site); /* This needs no privilege, and changes nothing. */
	bool (*install)(struct packet_site *site); /* A failure is followed by a call of remove. */
	bool (*remove)(struct packet_site *site);
	/*
	 * Returns false if the job closed a descriptor that held the rules. After that, only
	 * remove() may be called.
	 */
	bool (*is_in_force)(const struct packet_site *site);
	bool (*read)(struct packet_site *site); /* This updates each entry's total. */
	bool (*change_meter)(struct packet_site *site, size_t entry,
			     const struct rule_meter *meter);
	/* Sets the queue pairs that the own-qps entries match from now on. */
	bool (*limit)(struct packet_site *site, const struct packet_qps *qps);

	/* Only the tc back end has the functions below, which return 0 or a negative errno. */

	/* Removes the entries for which visit returns true. */
	int (*sweep)(bool (*visit)(const struct packet_trace *trace, void *arg), void *arg);
	/* This is each_qp() of src/netlink/qps.h. */
	int (*each_qp)(const char *device,
		       void (*visit)(pid_t thread, uint32_t local, uint32_t remote, void *arg),
		       void *arg);
};

__attribute__((visibility("default"))) extern const struct packet_backend fiscope_packet_backend;

/*
 * Adds an error that names the back end, device and direction. If rule is NULL, the error names the
 * site's first rule.
 */
void packet_add_error(const struct packet_site *site, const struct rule *rule, const char *format,
		      ...) PRINTF(3, 4);
#define packet_refuse(...) (packet_add_error(__VA_ARGS__), false)

/*
 * Notes that the entry will miss the NIC's own RoCE frames, for which the user gets a warning. It
 * refuses an entry that would then match nothing, unless its rule says 'force'.
 */
bool packet_misses_roce(const struct packet_site *site, struct packet_entry *entry,
			const char *why);

/* Returns the error's name, and what it means for packet rules. */
const char *packet_strerror(int error);
const struct packet_object *packet_find_object(const struct packet_owner *owner, const char *name);

/*
 * Returns the rule's last action if it makes a frame skip the table's later rules, as drop and goto
 * do, or else NULL.
 */
const struct rule_action *packet_verdict(const struct rule *rule);

static inline bool site_is_egress(const struct packet_site *site)
{
	return site->direction == DIRECTION_EGRESS;
}

static inline bool action_has_dests(const struct rule_action *action)
{
	return action->kind == ACTION_TO || action->kind == ACTION_MIRROR;
}

/* Returns a sample's inner action, or any other action itself. */
static inline const struct rule_action *action_unwrapped(const struct rule_action *action)
{
	return action->kind == ACTION_SAMPLE ? action->sampled : action;
}

/* These return the rate and the burst beyond which a meter marks a frame red. */
static inline uint64_t meter_top_rate(const struct rule_meter *meter)
{
	return meter->pir ? meter->pir : meter->cir;
}

static inline uint64_t meter_top_burst(const struct rule_meter *meter)
{
	return meter->pir ? meter->pbs : meter->cbs + meter->ebs;
}

#endif

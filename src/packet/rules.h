/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_PACKET_RULES_H
#define SRC_PACKET_RULES_H

/*
 * The files that implement packet.h share these declarations. backend.h defines sites and entries.
 */

#include <limits.h>

#include "src/packet/backend.h"
#include "src/system/descriptor.h"

struct packet_rules {
	const struct packet_owner *owner;
	struct packet_id id;
	struct packet_site *sites;
	size_t site_count;
	struct packet_status *statuses;
	size_t status_count;
	/* This is from node_open(), and closed until the rules are installed. */
	struct owned_fd node_fd;
	int node; /* This is node_fd's number during the current call into packet.h. */
	bool abandoned; /* The rules were lost, and could not be installed again. */
	/* This is the path of the file of reported counts (see ledger.c), or empty. */
	char ledger[PATH_MAX];
	/* Errors that cannot be returned to a caller collect here, and become warnings. */
	struct rule_errors warnings;
};

static inline struct packet_site *sites_end(const struct packet_rules *rules)
{
	return rules->sites + rules->site_count;
}

static inline bool site_outlives_us(const struct packet_site *site)
{
	return site->kind == BACKEND_TC;
}

/* device.c */

/* Finds the device's netdev or RDMA name, and chooses and loads the back end. */
bool site_locate(struct packet_site *site);
/* Returns NULL, with the reason in why, if the back end is absent. */
const struct packet_backend *backend_load(const char *module_dir, enum rule_backend kind,
					  const char **why);

/* entries.c */

/* Appends the rule's one or two entries to the site's, which must have space for them. */
bool site_add_rule(struct packet_site *site, struct packet_status *status, uint32_t table);
/* Returns a hash of all that the site does, except the settings of meters. */
uint64_t site_digest(const struct packet_site *site);

/* own.c */

/* Tells the back end of the job's queue pairs, if they have changed. */
bool site_follow_qps(struct packet_site *site);

/* ledger.c */

uint32_t job_id_of(const char *job);
void ledger_name(struct packet_rules *rules);
/*
 * Adds the frames that no process has reported to this process's counts. The caller holds
 * node_lock().
 */
void ledger_claim(struct packet_rules *rules);

/* leftovers.c */

/*
 * Removes the tc rules of the set id or, if others is true, those of the same job's other sets. The
 * caller holds node_lock().
 */
int leftovers_remove(const struct packet_backend *tc, struct packet_id id, bool others);
/* Starts the program that removes the rules if the job's processes end without doing so. */
int leftovers_start_sweeper(const struct packet_rules *rules);

#endif

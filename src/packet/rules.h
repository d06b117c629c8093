/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_PACKET_RULES_H
#define SRC_PACKET_RULES_H

/* What the files behind packet.h share. */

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
	struct owned_fd node_fd; /* see node.h; closed until installed */
	int node; /* its number, as of this call into packet.h */
	bool abandoned; /* they lapsed, and could not be installed again */
	char ledger[PATH_MAX]; /* "" for none */
	struct rule_errors troubles; /* with no caller to tell, these become warnings */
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

/* Finds the device's other name, and chooses and loads the back end. */
bool site_locate(struct packet_site *site);
/* NULL, with the reason in why, if it is absent. */
const struct packet_backend *backend_load(const char *module_dir, enum rule_backend kind,
					  const char **why);

/* entries.c */

/* Appends the rule's one or two entries to the site's, for which there must be room. */
bool site_add_rule(struct packet_site *site, struct packet_status *status, uint32_t table);
/* Of all that the site does, but for the settings of meters. */
uint64_t site_digest(const struct packet_site *site);

/* own.c */

/* Tells the back end of the job's queue pairs, if they have changed. */
bool site_follow_qps(struct packet_site *site);

/* ledger.c */

uint32_t job_id_of(const char *job);
void ledger_name(struct packet_rules *rules);
/* Adds to this process's counts the frames that no process has reported. Hold the node's lock. */
void ledger_claim(struct packet_rules *rules);

/* leftovers.c */

/* Removes one set's rules; with others, those of every other set of its job. Hold the lock. */
int leftovers_remove(const struct packet_backend *tc, struct packet_id id, bool others);
/* Starts the program that removes the rules if the job's processes end without doing so. */
int leftovers_start_sweeper(const struct packet_rules *rules);

#endif

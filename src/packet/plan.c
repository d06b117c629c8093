/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Works out what a rule set needs on this node, before anything is installed: its sites (devices
 * and directions) and their entries, which backend.h defines.
 */

#include <stdlib.h>
#include <string.h>

#include "src/packet/rules.h"
#include "src/system/sandbox.h"
#include "src/system/system.h"

#define SITES_MAX 250

static bool plan_site(struct packet_rules *rules, struct packet_site *site)
{
	const struct rule_domain *domain = site->domain;
	size_t count = 0;
	bool is_valid = true;

	if (!site_locate(site))
		return false;
	for (size_t i = 0; i < domain->table_count; i++)
		count += domain->tables[i]->rule_count;
	site->entries = calloc(2 * count + 1, sizeof(*site->entries));
	if (!site->entries)
		return packet_refuse(site, NULL, "out of memory");
	for (uint32_t level = 0; level < domain->table_count; level++) {
		for (size_t i = 0; i < domain->tables[level]->rule_count; i++) {
			struct packet_status *status = &rules->statuses[rules->status_count++];

			status->rule = domain->tables[level]->rules[i];
			status->backend = site->kind;
			is_valid &= site_add_rule(site, status, level);
		}
	}
	return is_valid && site->backend->check(site);
}

static void identify(struct packet_rules *rules)
{
	/* With no job to share them with, rules get a new id each time that a file is applied. */
	uint64_t digest = rules->owner->job ? 0 : clock_ns(CLOCK_REALTIME);

	for (size_t i = 0; i < rules->site_count; i++)
		digest = hash_u64(digest) ^ site_digest(&rules->sites[i]);
	rules->id = (struct packet_id){ job_id_of(rules->owner->job), (uint32_t)hash_u64(digest) };
	for (size_t i = 0; i < rules->site_count; i++)
		rules->sites[i].id = rules->id;
	ledger_name(rules);
}

static bool plan_sites(struct packet_rules *rules, const struct rule_set *set,
		       struct rule_errors *errors)
{
	bool is_valid = true;

	for (size_t i = 0; i < set->domain_count; i++) {
		struct packet_site *site = &rules->sites[rules->site_count];

		if (!set->domains[i]->place)
			continue;
		*site = (struct packet_site){ .domain = set->domains[i],
					      .owner = rules->owner,
					      .number = (uint8_t)rules->site_count++,
					      .errors = errors };
		is_valid &= plan_site(rules, site);
	}
	return is_valid;
}

struct packet_rules *packet_plan(const struct rule_set *set, const struct packet_owner *owner,
				 struct rule_errors *errors)
{
	struct packet_rules *rules;

	if (is_sandboxed()) {
		rule_errors_add(errors, NULL,
				"rules on packets are off under FI_SCOPE_SANDBOX, since they need "
				"system calls that libfabric never makes");
		return NULL;
	}
	if (set->packet_rule_count > PACKET_RULES_MAX ||
	    set->domain_count - !!set->ops > SITES_MAX) {
		rule_errors_add(errors, NULL,
				"a set may have up to %d rules on packets, in up to %d places",
				PACKET_RULES_MAX, SITES_MAX);
		return NULL;
	}
	rules = calloc(1, sizeof(*rules));
	if (rules) {
		rules->owner = owner;
		rules->sites = calloc(set->domain_count + 1, sizeof(*rules->sites));
		rules->statuses = calloc(set->packet_rule_count + 1, sizeof(*rules->statuses));
	}
	if (!rules || !rules->sites || !rules->statuses) {
		rule_errors_add(errors, NULL, "out of memory");
	} else if (plan_sites(rules, set, errors)) {
		identify(rules);
		return rules;
	}
	packet_free(rules);
	return NULL;
}

void packet_free(struct packet_rules *rules)
{
	if (!rules)
		return;
	for (size_t i = 0; i < rules->site_count; i++)
		free(rules->sites[i].entries);
	owned_fd_close(&rules->node_fd);
	free(rules->statuses);
	free(rules->sites);
	free(rules);
}

bool packet_outlives_us(const struct packet_rules *rules)
{
	for (size_t i = 0; i < rules->site_count; i++)
		if (!site_outlives_us(&rules->sites[i]))
			return false;
	return true;
}

bool packet_is_like(const struct packet_rules *a, const struct packet_rules *b)
{
	if (a->id.set != b->id.set || a->site_count != b->site_count)
		return false;
	for (size_t i = 0; i < a->site_count; i++)
		if (a->sites[i].entry_count != b->sites[i].entry_count ||
		    a->sites[i].context != b->sites[i].context)
			return false;
	return true;
}

static bool leads_to(const struct rule_action *action, const char *object)
{
	if (action->kind == ACTION_SAMPLE)
		return leads_to(action->sampled, object);
	for (size_t i = 0; action_has_dests(action) && i < action->dest_count; i++)
		if (action->dests[i].kind == DEST_OBJECT &&
		    !strcasecmp(action->dests[i].name, object))
			return true;
	return false;
}

bool packet_uses_object(const struct packet_rules *rules, const struct packet_object *object)
{
	for (size_t i = 0; i < rules->status_count; i++)
		for (size_t j = 0; j < rules->statuses[i].rule->action_count; j++)
			if (leads_to(&rules->statuses[i].rule->actions[j], object->name))
				return true;
	return false;
}

struct packet_status *packet_status(struct packet_rules *rules, size_t index)
{
	return index < rules->status_count ? &rules->statuses[index] : NULL;
}

static void describe_entry(const struct packet_site *site, const struct packet_entry *entry,
			   FILE *out)
{
	const char *const *words = site->backend->action_words;

	fprintf(out, "    table %s, ", entry->rule->table);
	if (entry->match.ip_version)
		fprintf(out, "IPv%u:", entry->match.ip_version);
	else
		fputs("any frame:", out);
	for (size_t i = 0; i < entry->rule->action_count; i++) {
		const struct rule_action *action = &entry->rule->actions[i];

		fprintf(out, "%s %s", i ? "," : "", words[action->kind]);
		if (action->kind == ACTION_SAMPLE)
			fprintf(out, " (%s)", words[action->sampled->kind]);
	}
	fputs(entry->misses_roce ? "; misses the NIC's own RoCE frames\n" : "\n", out);
}

void packet_describe(const struct packet_rules *rules, FILE *out)
{
	for (const struct packet_site *site = rules->sites; site < sites_end(rules); site++) {
		fprintf(out, "%s %s%s via %s\n",
			site->kind == BACKEND_TC ? site->netdev : site->rdma_device,
			site->direction == DIRECTION_EGRESS ? "egress" : "ingress",
			site->domain->place->fdb ? " fdb" : "", rule_backend_names[site->kind]);
		for (size_t i = 0; i < site->entry_count; i++) {
			if (!i || site->entries[i].rule != site->entries[i - 1].rule)
				fprintf(out, "  %s\n", site->entries[i].rule->text);
			describe_entry(site, &site->entries[i], out);
		}
	}
}

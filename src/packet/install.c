/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Installs, refreshes and removes a set of rules that a node's processes of one job share. A site
 * is one direction of one device, with its rules; see backend.h.
 */

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "src/packet/node.h"
#include "src/packet/rules.h"
#include "src/system/system.h"

static void send_errors_to(struct packet_rules *rules, struct rule_errors *errors)
{
	for (struct packet_site *site = rules->sites; site < sites_end(rules); site++)
		site->errors = errors;
}

static int use_node(struct packet_rules *rules, int node)
{
	for (struct packet_site *site = rules->sites; site < sites_end(rules); site++)
		site->node = node;
	return rules->node = node;
}

static void emit_warnings(struct packet_rules *rules)
{
	char text[RULE_ERROR_TEXT_SIZE];

	for (size_t i = 0; i < rules->warnings.count; i++) {
		const struct rule_error *error = &rules->warnings.list[i];

		snprintf(text, sizeof(text), "rule %s: %s", error->rule, error->cause);
		rules->owner->warn("packet-rule-trouble", text);
	}
	rules->warnings.count = 0;
}

/*
 * The job's first process installs a site. Except with tc, the rules vanish when that process
 * exits, and another process then installs them.
 */
static bool is_ours_to_install(const struct packet_rules *rules, const struct packet_site *site,
			       bool first)
{
	if (site_outlives_us(site))
		return first;
	return site->context || !node_has_others(rules->node, node_site_group(site));
}

static void warn_of_missed_roce(const struct packet_site *site)
{
	char text[RULE_ERROR_TEXT_SIZE];

	for (size_t i = 0; i < site->entry_count; i++) {
		const struct packet_entry *entry = &site->entries[i];

		if (!entry->misses_roce || entry->rule->place->force)
			continue;
		snprintf(text, sizeof(text), "rule %s misses the RoCE frames of %s: %s",
			 entry->rule->name, site->rdma_device, entry->misses_roce);
		site->owner->warn("packet-rule-misses-roce", text);
		return;
	}
}

static bool hold(struct packet_rules *rules, struct packet_site *site)
{
	if (!site->backend->install(site)) {
		site->backend->remove(site);
		return false;
	}
	warn_of_missed_roce(site);
	site->held = true;
	if (!site_outlives_us(site))
		node_join(rules->node, node_site_group(site));
	return true;
}

static void release(struct packet_rules *rules, struct packet_site *site, bool last)
{
	if (site->held && (last || !site_outlives_us(site)))
		site->backend->remove(site);
	node_leave(rules->node, node_site_group(site));
	site->held = false;
}

static const struct packet_site *find_lasting_site(const struct packet_rules *rules)
{
	for (struct packet_site *site = rules->sites; site < sites_end(rules); site++)
		if (site_outlives_us(site))
			return site;
	return NULL;
}

static void guard(struct packet_rules *rules, const struct packet_backend *tc)
{
	int error;

	if (!rules->owner->job) {
		error = leftovers_remove(tc, rules->id, true);
		if (error)
			packet_add_error(rules->sites, NULL,
					 "the rules that these replace stay: %s",
					 packet_strerror(-error));
	} else if ((error = leftovers_start_sweeper(rules))) {
		packet_add_error(rules->sites, NULL,
				 "if the job is interrupted, run 'fiscope rules clear': "
				 "packet-sweeper did not start: %s",
				 strerror(-error));
	}
}

static bool install_locked(struct packet_rules *rules)
{
	bool first = !node_has_others(rules->node, node_set_group(rules->id));
	const struct packet_site *lasting = find_lasting_site(rules);

	/* An earlier run of the same job may have been killed here and left its rules. */
	if (first && lasting) {
		leftovers_remove(lasting->backend, rules->id, false);
		unlink(rules->ledger);
	}
	for (struct packet_site *site = rules->sites; site < sites_end(rules); site++) {
		if (!is_ours_to_install(rules, site, first)) {
			site->held = site_outlives_us(site);
		} else if (!hold(rules, site)) {
			while (site-- > rules->sites)
				release(rules, site, first);
			return false;
		}
	}
	node_join(rules->node, node_set_group(rules->id));
	send_errors_to(rules, &rules->warnings);
	ledger_claim(rules);
	if (first && lasting)
		guard(rules, lasting->backend);
	return true;
}

bool packet_install(struct packet_rules *rules, struct rule_errors *errors)
{
	bool installed;
	int error;

	send_errors_to(rules, errors);
	error = use_node(rules, node_open(&rules->node_fd));
	error = error < 0 ? error : node_lock(rules->node, true);
	if (error)
		return packet_refuse(rules->sites, NULL, "cannot lock /proc/self/ns/net: %s",
				     strerror(-error));
	installed = install_locked(rules);
	node_unlock(rules->node);
	emit_warnings(rules);
	return installed;
}

static const struct rule_meter *meter_of(const struct packet_entry *entry)
{
	const struct rule_action *action = rule_find_action(entry->rule, ACTION_METER);

	return action ? action->meter : NULL;
}

static bool is_same_meter(const struct rule_meter *a, const struct rule_meter *b)
{
	return a->cir == b->cir && a->cbs == b->cbs && a->ebs == b->ebs && a->pir == b->pir &&
	       a->pbs == b->pbs && a->counts_bytes == b->counts_bytes &&
	       a->passes_red == b->passes_red && a->off == b->off;
}

/* Applies wanted's settings to each meter in which rules and old differ. */
static bool change_meters(struct packet_rules *rules, const struct packet_rules *old,
			  const struct packet_rules *wanted)
{
	for (struct packet_site *site = rules->sites; site < sites_end(rules); site++) {
		for (size_t i = 0; i < site->entry_count; i++) {
			const struct rule_meter *meter = meter_of(&site->entries[i]);
			uint64_t start;

			if (!meter ||
			    is_same_meter(meter, meter_of(&old->sites[site->number].entries[i])))
				continue;
			site->entries[i].status->changed = true;
			site->entries[i].status->count = (struct packet_count){ 0 };
			meter = meter_of(&wanted->sites[site->number].entries[i]);
			start = clock_ns(CLOCK_MONOTONIC);
			if (site->held && !site->backend->change_meter(site, i, meter))
				return false;
			if (site->held)
				site->entries[i].status->install_ns +=
					clock_ns(CLOCK_MONOTONIC) - start;
		}
	}
	return true;
}

bool packet_adopt(struct packet_rules *rules, struct packet_rules *old, struct rule_errors *errors)
{
	for (struct packet_site *site = rules->sites; site < sites_end(rules); site++) {
		const struct packet_site *before = &old->sites[site->number];

		site->errors = errors;
		site->held = before->held;
		site->state = before->state;
		site->qps_digest = before->qps_digest;
		for (size_t i = 0; i < site->entry_count; i++) {
			site->entries[i].misses_roce = before->entries[i].misses_roce;
			site->entries[i].total = before->entries[i].total;
			site->entries[i].claimed = before->entries[i].claimed;
			site->entries[i].status->count = before->entries[i].status->count;
		}
	}
	if (!change_meters(rules, old, rules)) {
		send_errors_to(rules, &rules->warnings);
		change_meters(rules, old, old);
		return false;
	}
	send_errors_to(rules, &rules->warnings);
	rules->abandoned = old->abandoned;
	rules->node_fd = old->node_fd;
	old->node_fd = (struct owned_fd){ 0 };
	return true;
}

static void take_over(struct packet_rules *rules, struct packet_site *site)
{
	if (!site->held && !site->abandoned && is_ours_to_install(rules, site, false))
		site->abandoned = !hold(rules, site);
}

static bool is_in_force(const struct packet_site *site)
{
	return site->held && (site_outlives_us(site) || site->backend->is_in_force(site));
}

static bool has_lost_descriptors(const struct packet_rules *rules)
{
	for (struct packet_site *site = rules->sites; site < sites_end(rules); site++)
		if (site->held && !is_in_force(site))
			return true;
	return !owned_fd_is_intact(&rules->node_fd);
}

/*
 * Once our locks (see node.h) are lost, packet-sweeper may have removed the tc rules, and the
 * kernel those of the other back ends.
 */
static void install_again(struct packet_rules *rules)
{
	use_node(rules, -1);
	owned_fd_close(&rules->node_fd);
	for (struct packet_site *site = rules->sites; site < sites_end(rules); site++) {
		release(rules, site, false);
		site->qps_digest = 0;
		for (size_t i = 0; i < site->entry_count; i++)
			site->entries[i].total = site->entries[i].claimed =
				(struct packet_count){ 0 };
	}
	rules->owner->warn("packet-rules-lapsed",
			   "the job closed a descriptor of fiscope's, so the rules on packets are "
			   "installed again; they may have missed 100 ms of frames");
	rules->abandoned = !packet_install(rules, &rules->warnings);
	emit_warnings(rules);
}

void packet_refresh(struct packet_rules *rules)
{
	bool leads, has_work;

	if (!rules->abandoned && has_lost_descriptors(rules))
		install_again(rules);
	if (rules->abandoned || use_node(rules, owned_fd_get(&rules->node_fd)) < 0)
		return;
	has_work = leads = node_leads(rules->node, node_set_group(rules->id));
	for (struct packet_site *site = rules->sites; site < sites_end(rules); site++)
		has_work |= site->held && !site_outlives_us(site);
	if (!has_work || node_lock(rules->node, false))
		return;
	for (struct packet_site *site = rules->sites; site < sites_end(rules); site++) {
		if (leads)
			take_over(rules, site);
		if (!site->held || (site_outlives_us(site) && !leads))
			continue;
		site->backend->read(site);
		if (site->follows_qps)
			site_follow_qps(site);
	}
	ledger_claim(rules);
	node_unlock(rules->node);
	emit_warnings(rules);
}

void packet_remove(struct packet_rules *rules)
{
	uint64_t group = node_set_group(rules->id);
	bool last;

	use_node(rules, owned_fd_get(&rules->node_fd));
	/* The rules are removed even if the lock cannot be taken. */
	node_lock(rules->node, true);
	node_leave(rules->node, group);
	last = !rules->owner->job || !node_has_others(rules->node, group);
	for (struct packet_site *site = rules->sites; site < sites_end(rules); site++)
		if (is_in_force(site))
			site->backend->read(site);
	ledger_claim(rules);
	for (struct packet_site *site = rules->sites; site < sites_end(rules); site++)
		release(rules, site, last);
	if (last)
		unlink(rules->ledger);
	node_unlock(rules->node);
	emit_warnings(rules);
}

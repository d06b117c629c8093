/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Records a block each time a flow rule is installed, changed or refused, and keeps the rule's hits
 * in that block.
 */

#include <stdio.h>

#include "prov/perf/parts.h"
#include "src/text/text.h"

/* Rules may fill only this much of the record, so that a million of them leave space for counts. */
#define SHARE_OF_RECORD_PERCENT 50

static struct record_rule *add_rule(uint64_t key, const struct fiscope_event *event)
{
	struct record_rule rule = {
		.outcome = event->rule.outcome,
		.elapsed_ns = event->rule.elapsed_ns,
		.alters = event->rule.alters,
	};
	char strings[512];
	size_t size;

	if (!writer_is_under(SHARE_OF_RECORD_PERCENT)) {
		ATOMIC_ADD(writer_header()->rules_omitted, 1);
		return NULL;
	}
	TEXT_COPY(rule.backend, event->rule.backend);
	text_copy(strings, sizeof(strings) / 2, event->name);
	size = strlen(strings) + 1;
	text_copy(strings + size, sizeof(strings) - size, event->text);
	size += strlen(strings + size) + 1;
	/* A refused change leaves the installed rule, and its block, as they were. */
	if (event->rule.outcome == FISCOPE_RULE_REFUSED)
		return writer_append(
			NEW_BLOCK(BLOCK_RULE, rule, .tail = strings, .tail_size = size));
	return writer_supersede(key,
				NEW_BLOCK(BLOCK_RULE, rule, .tail = strings, .tail_size = size));
}

void rules_record(const struct fiscope_event *event)
{
	uint64_t key = block_key(BLOCK_RULE, 0, hash_bytes(event->name, strlen(event->name)));
	enum fiscope_rule_outcome outcome = event->rule.outcome;
	bool exists = outcome == FISCOPE_RULE_COUNTED || outcome == FISCOPE_RULE_REMOVED;
	struct record_rule *rule = exists ? writer_find(key) : add_rule(key, event);

	if (!rule)
		return;
	STORE(rule->hits, event->rule.hits);
	STORE(rule->bytes, event->rule.bytes);
	STORE(rule->unhonoured, event->rule.unhonoured);
	if (outcome == FISCOPE_RULE_REMOVED)
		STORE(rule->outcome, outcome);
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/sniff/filter.h"

#include <stdlib.h>

#include "src/rules/match.h"
#include "src/rules/parse.h"

#define REFUSAL "sniff captures nothing: "

static struct rule *filter;
static int rank;

static void parse(const char *terms)
{
	struct rule_errors *errors = calloc(1, sizeof(*errors));
	char text[RULE_ERROR_TEXT_SIZE] = "out of memory";

	filter = errors ? rule_filter_parse(terms, errors) : NULL;
	if (errors && errors->count)
		rule_error_format(&errors->list[0], "FI_SNIFF_FILTER", text, sizeof(text));
	if (!filter)
		fiscope_warn("sniff-filter", REFUSAL "%s", text);
	free(errors);
}

int filter_start(const char *terms)
{
	static const enum rule_field only_in_steer[] = { FIELD_PEER_RANK, FIELD_ENDPOINT,
							 FIELD_COLOUR };

	parse(terms);
	if (!filter)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(only_in_steer); i++) {
		if (!rule_find_term(filter, only_in_steer[i]))
			continue;
		fiscope_warn("sniff-filter", REFUSAL "FI_SNIFF_FILTER cannot match on %s",
			     rule_fields[only_in_steer[i]].name);
		return -1;
	}
	filter->installed_at = fiscope_now();
	rank = fiscope_job()->rank;
	return 0;
}

bool filter_passes(struct frame_header header, const struct fiscope_obj *obj, uint64_t time)
{
	struct rule_facts facts = { .provider = obj->provider, .domain = obj->domain };

	rule_facts_set(&facts, FIELD_PROVIDER, 0);
	rule_facts_set(&facts, FIELD_DOMAIN, 0);
	rule_facts_set(&facts, FIELD_OP, header.op);
	rule_facts_set(&facts, FIELD_TIME, time);
	if (rank >= 0)
		rule_facts_set(&facts, FIELD_RANK, (uint64_t)rank);
	if (header.flags & FRAME_HAS_LEN)
		rule_facts_set(&facts, FIELD_LEN, header.len);
	if (header.flags & FRAME_HAS_TAG)
		rule_facts_set(&facts, FIELD_TAG, header.tag);
	if (header.flags & FRAME_HAS_DATA)
		rule_facts_set(&facts, FIELD_DATA, header.data);
	if (header.flags & FRAME_HAS_PEER)
		rule_facts_set(&facts, FIELD_PEER, header.peer);
	return rule_filter_passes(filter, &facts);
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/rules/rule.h"

#include <stdlib.h>
#include <string.h>

#define CHUNK_SIZE 192

static const struct named_value colours[] = {
	{ "green", COLOUR_GREEN },
	{ "yellow", COLOUR_YELLOW },
	{ "red", COLOUR_RED },
	{ NULL, 0 },
};

static const struct named_value ethertypes[] = {
	{ "ipv4", 0x0800 },
	{ "arp", 0x0806 },
	{ "ipv6", 0x86dd },
	{ NULL, 0 },
};

const struct field_info rule_fields[FIELD_COUNT] = {
#define FIELD(id, field_name, field_type, width, matchers, setters, ...) \
	{ .name = (field_name),                                          \
	  .type = TYPE_##field_type,                                     \
	  .bits = (width),                                               \
	  .matched_by = (matchers),                                      \
	  .set_by = (setters),                                           \
	  __VA_ARGS__ },
#include "src/rules/fields.def"
#undef FIELD
};

const struct action_info rule_actions[ACTION_KINDS] = {
#define ACTION(id, action_name, reader, example, able, ...) \
	{ .name = (action_name), .usage = (example), .backends = (able), __VA_ARGS__ },
#include "src/rules/actions.def"
#undef ACTION
};

const char *const rule_backend_names[BACKEND_COUNT + 1] = { "ops", "tc", "verbs", "mlx5", "auto" };

struct rule_chunk {
	struct rule_chunk *next;
	uint32_t used;
	uint32_t size;
	uint64_t words[];
};

struct rule *rule_create(void)
{
	struct rule *rule = calloc(1, sizeof(*rule));

	if (!rule)
		return NULL;
	rule->table = RULE_ROOT_TABLE;
	return rule_hold(rule);
}

struct rule *rule_hold(struct rule *rule)
{
	rule->references++;
	return rule;
}

void rule_release(struct rule *rule)
{
	if (!rule || --rule->references)
		return;
	while (rule->chunks) {
		struct rule_chunk *chunk = rule->chunks;

		rule->chunks = chunk->next;
		free(chunk);
	}
	free(rule);
}

void *rule_keep(struct rule *rule, const void *bytes, size_t size)
{
	size_t words = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
	struct rule_chunk *chunk = rule->chunks;
	void *kept;

	if (!chunk || chunk->used + words > chunk->size) {
		size_t capacity = max_u64(words, CHUNK_SIZE / sizeof(uint64_t));

		chunk = calloc(1, sizeof(*chunk) + capacity * sizeof(uint64_t));
		if (!chunk)
			return NULL;
		chunk->next = rule->chunks;
		chunk->size = (uint32_t)capacity;
		rule->chunks = chunk;
	}
	kept = chunk->words + chunk->used;
	chunk->used += (uint32_t)words;
	return bytes ? memcpy(kept, bytes, size) : kept;
}

const struct rule_term *rule_find_term(const struct rule *rule, enum rule_field field)
{
	for (size_t i = 0; i < rule->term_count; i++)
		if (rule->terms[i].field == field)
			return &rule->terms[i];
	return NULL;
}

const struct rule_action *rule_find_action(const struct rule *rule, enum action_kind kind)
{
	for (size_t i = 0; i < rule->action_count; i++) {
		const struct rule_action *action = &rule->actions[i];

		if (action->kind == kind)
			return action;
		if (action->kind == ACTION_SAMPLE && action->sampled->kind == kind)
			return action->sampled;
	}
	return NULL;
}

static const char *action_unsupported(const struct rule_action *action, unsigned int backends)
{
	if (!(rule_actions[action->kind].backends & backends))
		return rule_actions[action->kind].name;
	if (action->kind == ACTION_SET && !(rule_fields[action->set->field].set_by & backends))
		return rule_fields[action->set->field].name;
	return action->kind == ACTION_SAMPLE ? action_unsupported(action->sampled, backends) : NULL;
}

const char *rule_unsupported(const struct rule *rule, unsigned int backends)
{
	const char *lacking = NULL;

	for (size_t i = 0; i < rule->term_count; i++)
		if (!(rule_fields[rule->terms[i].field].matched_by & backends))
			return rule_fields[rule->terms[i].field].name;
	for (size_t i = 0; i < rule->action_count && !lacking; i++)
		lacking = action_unsupported(&rule->actions[i], backends);
	return lacking;
}

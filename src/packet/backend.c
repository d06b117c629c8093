/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/packet/backend.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

void packet_add_error(const struct packet_site *site, const struct rule *rule, const char *format,
		      ...)
{
	const struct rule_place *place = site->domain->place;
	struct rule_error *error;
	char cause[sizeof(error->cause)];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	for (size_t i = 0; !rule; i++)
		if (site->domain->tables[i]->rule_count)
			rule = site->domain->tables[i]->rules[0];
	error = rule_errors_add(site->errors, rule, "%s on %s %s: %s",
				rule_backend_names[site->kind], place->device,
				site->direction == DIRECTION_EGRESS ? "egress" : "ingress", cause);
	if (error)
		error->backend = site->kind;
}

bool packet_misses_roce(const struct packet_site *site, struct packet_entry *entry, const char *why)
{
	if (match_is_only_roce(&entry->match) && !entry->rule->place->force)
		return packet_refuse(site, entry->rule,
				     "it would miss the NIC's own RoCE frames: %s", why);
	if (match_admits_roce(&entry->match))
		entry->misses_roce = why;
	return true;
}

const char *packet_strerror(int error)
{
	switch (error) {
	case EPERM:
	case EACCES:
		return "not permitted (EPERM): tc and fdb need CAP_NET_ADMIN, verbs and mlx5 CAP_NET_RAW";
	case EOPNOTSUPP:
		return "the device or its driver does not support it (EOPNOTSUPP)";
	default:
		return strerror(error);
	}
}

const struct packet_object *packet_find_object(const struct packet_owner *owner, const char *name)
{
	const struct packet_object *object = owner->objects;

	while (object && strcasecmp(object->name, name) != 0)
		object = object->next;
	return object;
}

const struct rule_action *packet_verdict(const struct rule *rule)
{
	const struct rule_action *last = &rule->actions[rule->action_count - 1];

	return rule_actions[last->kind].terminates ? last : NULL;
}

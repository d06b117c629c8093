/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/job/settings.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/text/text.h"

const struct setting settings[SETTING_COUNT] = {
#define SETTING(id, kind, default_text, ...) \
	{ .name = "FI_" #id,                 \
	  .type = SETTING_##kind,            \
	  .fallback = default_text,          \
	  .help = __VA_ARGS__ },
#include "src/job/settings.def"
#undef SETTING
};

/* libfabric itself defines these variables under our prefixes. */
static const char *const upstream_names[] = { "FI_PERF_CNTR" };

static bool parse_number(const struct setting *setting, const char *text, uint64_t *value)
{
	static const char *const units[] = { "|b", "k|kb|kib", "m|mb|mib", "g|gb|gib" };
	char *unit;

	if (!isdigit((unsigned char)*text))
		return false;
	errno = 0;
	*value = strtoull(text, &unit, 10);
	unit += strspn(unit, " ");
	for (size_t i = 0; !errno && i < ARRAY_SIZE(units); i++) {
		if (text_list_find(units[i], '|', unit) < 0 || *value > setting->max >> (10 * i))
			continue;
		*value <<= 10 * i;
		return *value >= setting->min;
	}
	return false;
}

static bool parse(const struct setting *setting, const char *typed, uint64_t *value)
{
	char text[64];
	size_t len;
	int place;

	TEXT_COPY(text, typed + strspn(typed, " \t"));
	for (len = strlen(text); len && isspace((unsigned char)text[len - 1]); len--)
		text[len - 1] = '\0';
	if (setting->type == SETTING_SWITCH) {
		*value = text_list_find("1|on|yes|true", '|', text) >= 0;
		return *value || text_list_find("0|off|no|false", '|', text) >= 0;
	}
	place = text_list_find(setting->words, '|', text);
	if (place < 0)
		return setting->type == SETTING_NUMBER && parse_number(setting, text, value);
	*value = (uint64_t)place;
	return true;
}

static void warn_invalid(const struct setting *setting, const char *typed)
{
	char wanted[128];

	if (setting->type == SETTING_NUMBER)
		snprintf(wanted, sizeof(wanted), "%s%sa whole number from %" PRIu64 " to %" PRIu64,
			 setting->words ? setting->words : "", setting->words ? " or " : "",
			 setting->min, setting->max);
	else
		TEXT_COPY(wanted, setting->type == SETTING_SWITCH ? "0 or 1" : setting->words);
	say("%s=\"%s\" is not valid: it takes %s; using %s", setting->name, typed, wanted,
	    setting->fallback);
}

const char *setting_text(enum setting_id id)
{
	const char *typed = secure_getenv(settings[id].name);

	if (typed && !*typed)
		say("%s is empty; ignoring it", settings[id].name);
	return typed && *typed ? typed : settings[id].fallback;
}

uint64_t setting_value(enum setting_id id)
{
	const struct setting *setting = &settings[id];
	const char *typed = secure_getenv(setting->name);
	uint64_t value = 0;

	if (typed && parse(setting, typed, &value))
		return value;
	if (typed)
		warn_invalid(setting, typed);
	parse(setting, setting->fallback, &value);
	return value;
}

static const char *after_prefix(const char *name)
{
	return strchr(name + strlen("FI_"), '_') + 1;
}

static bool has_our_prefix(const char *name)
{
	for (size_t i = 0; i < SETTING_COUNT; i++) {
		const char *ours = settings[i].name;

		if (!strncmp(name, ours, (size_t)(after_prefix(ours) - ours)))
			return true;
	}
	return false;
}

static void check_name(const char *name)
{
	struct suggestion suggestion = { .typed = name };

	for (size_t i = 0; i < SETTING_COUNT; i++)
		suggestion_offer(&suggestion, settings[i].name);
	for (size_t i = 0; i < ARRAY_SIZE(upstream_names); i++)
		suggestion_offer(&suggestion, upstream_names[i]);
	/* The user may have typed the right word under another hook's prefix. */
	for (size_t i = 0; i < SETTING_COUNT && (!suggestion.best || suggestion.distance); i++) {
		if (!strcmp(after_prefix(settings[i].name), after_prefix(name))) {
			suggestion.best = settings[i].name;
			break;
		}
	}
	if (!suggestion.best)
		say("%s is not a setting; see fiscope(7)", name);
	else if (strcmp(suggestion.best, name) != 0)
		say("%s is not a setting; did you mean %s?", name, suggestion.best);
}

void settings_check_names(void)
{
	for (char **variable = environ; variable && *variable; variable++) {
		char name[64];

		text_copy(name, min_u64(sizeof(name), strcspn(*variable, "=") + 1), *variable);
		if (has_our_prefix(name) && secure_getenv(name))
			check_name(name);
	}
}

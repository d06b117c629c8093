/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/system/variable_names.h"

#include <string.h>
#include <strings.h>

#include "src/job/settings.h"
#include "src/text/text.h"

#define PREFIX "FI_"
#define UTILITY_PREFIX "OFI_"
/* A name may be wrong in one letter, and in one more for every this many letters. */
#define LETTERS_PER_TYPO 11

static const char *const upstream_names[] = {
#include "util/system/variable_names.def"
};

#define NAME_COUNT (ARRAY_SIZE(upstream_names) + SETTING_COUNT)

static const char *nth_name(size_t index)
{
	return index < SETTING_COUNT ? settings[index].name : upstream_names[index - SETTING_COUNT];
}

static size_t index_of_name(const char *name)
{
	size_t index = 0;

	while (index < NAME_COUNT && strcmp(nth_name(index), name) != 0)
		index++;
	return index;
}

bool variable_is_known(const char *name)
{
	return index_of_name(name) < NAME_COUNT;
}

bool variable_is_fiscopes(const char *name)
{
	return index_of_name(name) < SETTING_COUNT || !strcmp(name, "FI_HOOK") ||
	       !strcmp(name, "FI_PROVIDER_PATH");
}

static const char *after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? text : text + strlen(prefix);
}

/* The usual mistake is FI_RXM_ for FI_OFI_RXM_, so names are compared without either prefix. */
static const char *stem_of(const char *name)
{
	return after(after(name, PREFIX), UTILITY_PREFIX);
}

static bool share_first_word(const char *a, const char *b)
{
	return !strncasecmp(a, b, strcspn(a, "_") + 1);
}

const char *variable_meant_by(const char *name)
{
	struct suggestion suggestion = { .typed = stem_of(name) };
	bool first_word_is_right = false;
	const char *meant = NULL;

	if (variable_is_known(name))
		return NULL;
	for (size_t i = 0; i < NAME_COUNT; i++)
		first_word_is_right |= share_first_word(suggestion.typed, stem_of(nth_name(i)));
	for (size_t i = 0; i < NAME_COUNT; i++) {
		const char *stem = stem_of(nth_name(i));

		/* A variable of psm3 that we do not know is not a misspelling of a psm2 one. */
		if (first_word_is_right && !share_first_word(suggestion.typed, stem))
			continue;
		suggestion_offer(&suggestion, stem);
		if (suggestion.best == stem)
			meant = nth_name(i);
	}
	return suggestion.distance <= 1 + strlen(name) / LETTERS_PER_TYPO ? meant : NULL;
}

const char *variable_after_provider(const char *name, const char *provider)
{
	size_t len = strcspn(provider, ";");

	name = after(name, PREFIX);
	return len && !strncasecmp(name, provider, len) && name[len] == '_' ? name + len + 1 : NULL;
}

bool variable_is_of(const char *name, const char *providers)
{
	for (; *providers; providers += strspn(providers, ";")) {
		if (variable_after_provider(name, providers))
			return true;
		providers += strcspn(providers, ";");
	}
	return false;
}

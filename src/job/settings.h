/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_JOB_SETTINGS_H
#define SRC_JOB_SETTINGS_H

#include "src/base/base.h"

enum setting_id {
#define SETTING(id, ...) SETTING_##id,
#include "src/job/settings.def"
#undef SETTING
	SETTING_COUNT,
};

enum setting_type {
	SETTING_TEXT,
	/* The value is from min to max, with an optional k, m or g, or one of words. */
	SETTING_NUMBER,
	SETTING_CHOICE, /* The value is an index into words. */
	SETTING_SWITCH,
};

struct setting {
	const char *name;
	enum setting_type type;
	const char *fallback;
	const char *help;
	uint64_t min;
	uint64_t max;
	const char *words; /* The words are separated by '|'. */
};

extern const struct setting settings[SETTING_COUNT];

/* These warn of a bad value at each call and then use the default, so read each setting once. */
const char *setting_text(enum setting_id id);
uint64_t setting_value(enum setting_id id);

/* Suggests the right name for each unknown variable that starts like one of ours. */
void settings_check_names(void);

#endif

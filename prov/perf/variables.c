/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Records the process's FI_ variables, and whether its libfabric defines them. */

#include <unistd.h>

#include "prov/core/libfabric.h"
#include "prov/perf/setup_parts.h"
#include "src/text/secrets.h"
#include "src/text/text.h"

#define VALUE_SIZE 512

/* The UUID of psm2, psm3 and opx is the key that lets a process join the job. */
static void mask(char value[VALUE_SIZE], const char *name, const char *typed)
{
	secrets_mask_value(value, VALUE_SIZE, strstr(name, "_UUID") ? "key" : name, typed);
}

static void add_variable(const char *variable)
{
	static unsigned int count;
	size_t name_len = strcspn(variable, "=");
	struct record_setting setting = { 0 };
	char value[VALUE_SIZE];
	uint64_t key;

	text_copy(setting.name, min_u64(sizeof(setting.name), name_len + 1), variable);
	mask(value, setting.name, variable + name_len + !!variable[name_len]);
	key = block_key(BLOCK_SETTING, hash_bytes(setting.name, strlen(setting.name)),
			hash_bytes(value, strlen(value)));
	if (!writer_find(key) && ATOMIC_ADD(count, 1) <= MAX_SETTINGS)
		writer_intern(key, NEW_BLOCK(BLOCK_SETTING, setting, .tail = value,
					     .tail_size = strlen(value) + 1));
}

static bool is_defined(const struct record_setting *setting, const struct fi_param *params,
		       int count)
{
	for (int i = 0; i < count; i++)
		if (!strncmp(params[i].name, setting->name, sizeof(setting->name)))
			return true;
	return false;
}

static void ask_libfabric(void)
{
	const struct fiscope_libfabric *libfabric = fiscope_libfabric();
	struct fi_param *params = NULL;
	int count = 0;

	WRITER_EACH (record_setting, setting, BLOCK_SETTING) {
		if (LOAD(setting->status) != SETTING_UNCHECKED)
			continue;
		if (!params && (!libfabric->getparams || !libfabric->freeparams ||
				libfabric->getparams(&params, &count) || !params))
			return;
		STORE(setting->status,
		      is_defined(setting, params, count) ? SETTING_DEFINED : SETTING_UNDEFINED);
	}
	if (params)
		libfabric->freeparams(params);
}

void variables_record(bool asks_libfabric)
{
	for (char **variable = environ; variable && *variable; variable++)
		if (!strncmp(*variable, "FI_", strlen("FI_")))
			add_variable(*variable);
	if (asks_libfabric)
		ask_libfabric();
}

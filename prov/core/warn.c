/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/warn.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <fiscope/hook.h>

#include "src/base/map.h"
#include "src/text/text.h"

#define MAX_WARNINGS 64

/* Takes no lock and no memory, since a warning may be about either. */
static bool is_first(const char *name)
{
	static uint64_t seen[MAX_WARNINGS];
	uint64_t hash = hash_bytes(name, strlen(name)) | 1;

	for (size_t i = 0; i < MAX_WARNINGS; i++) {
		uint64_t found = LOAD(seen[i]);

		if (!found && __atomic_compare_exchange_n(&seen[i], &found, hash, false,
							  __ATOMIC_RELAXED, __ATOMIC_RELAXED))
			return true;
		if (found == hash)
			break;
	}
	return false;
}

void fiscope_warn(const char *name, const char *format, ...)
{
	char text[1024];
	va_list args;

	if (!is_first(name))
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	say("%s", text);
	fiscope_emit(
		&(struct fiscope_event){ .kind = FISCOPE_EVENT_NOTE, .name = name, .text = text });
}

static bool was_short;

bool memory_was_short(void)
{
	return LOAD(was_short);
}

void warn_no_memory(void)
{
	STORE(was_short, true);
	fiscope_warn("no-memory", "out of memory: some calls are not measured");
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Records the messages and counters that the core and the hooks add to the report. */

#include "prov/perf/parts.h"
#include "src/text/text.h"

void notes_record(const struct fiscope_event *event)
{
	enum block_type type = event->kind == FISCOPE_EVENT_NOTE ? BLOCK_NOTE : BLOCK_COUNTER;
	struct record_note fresh = { 0 }, *note;
	char text[1024];
	uint64_t key;

	TEXT_COPY(fresh.name, event->name);
	TEXT_COPY(text, event->text);
	key = block_key(type, hash_bytes(fresh.name, sizeof(fresh.name)),
			hash_bytes(text, strlen(text)));
	note = writer_intern(key,
			     NEW_BLOCK(type, fresh, .tail = text, .tail_size = strlen(text) + 1));
	if (note)
		STORE(note->value, event->value);
}

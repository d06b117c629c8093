/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/notes.h"

#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"

static void add(struct notes *notes, const struct record_note *block)
{
	uint64_t key = hash_bytes(block->name, strlen(block->name)) + block->block.type;
	struct note *note = map_intern(&notes->by_name, key, sizeof(*note));

	if (!note->text) {
		note->type = block->block.type;
		note->text = must_format("%s", block->text);
		TEXT_COPY(note->name, block->name);
		*PUSH(notes->list, notes->count) = note;
	}
	note->total += note->type == BLOCK_NOTE ? 1 : block->value;
}

static void merge(struct job *job, const struct record *record, size_t process UNUSED)
{
	RECORD_EACH (record_note, note, record->header, BLOCK_NOTE)
		add(job->notes, note);
	RECORD_EACH (record_note, counter, record->header, BLOCK_COUNTER)
		add(job->notes, counter);
}

static void free_notes(struct job *job)
{
	for (size_t i = 0; i < job->notes->count; i++)
		free(job->notes->list[i]->text);
	free(job->notes->list);
	map_free_values(&job->notes->by_name);
}

const struct part notes_part = {
	.size = sizeof(struct notes),
	.merge = merge,
	.free = free_notes,
};

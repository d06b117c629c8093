/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the hooks had to say: notes become findings, and counters are added up. */

#include <stdlib.h>
#include <string.h>

#include "src/text.h"
#include "src/units.h"
#include "util/report/job.h"
#include "util/table.h"

struct note {
	enum block_type type;
	char name[sizeof(((struct record_note *)0)->name)];
	char *text; /* the first process's */
	uint64_t total; /* of a counter; of a note, how often it was made */
};

struct notes {
	struct map by_name;
	struct note **list;
	size_t count;
};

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
	job->notes = job->notes ? job->notes : must_calloc(1, sizeof(*job->notes));
	RECORD_EACH (record_note, note, record->header, BLOCK_NOTE)
		add(job->notes, note);
	RECORD_EACH (record_note, counter, record->header, BLOCK_COUNTER)
		add(job->notes, counter);
}

static void finish(struct job *job)
{
	for (size_t i = 0; i < job->notes->count; i++) {
		const struct note *note = job->notes->list[i];

		if (note->type == BLOCK_NOTE)
			job_add_finding(job, note->name, "%s process%s said: %s.",
					words_of_count(note->total).text,
					note->total == 1 ? "" : "es", note->text);
	}
}

static void print_text(const struct job *job, FILE *out)
{
	struct table table = TABLE("<counter", "total", "<meaning");

	for (size_t i = 0; i < job->notes->count; i++) {
		const struct note *note = job->notes->list[i];

		if (note->type != BLOCK_COUNTER)
			continue;
		table_text(&table, note->name);
		table_text(&table, words_of_count(note->total).text);
		table_text(&table, note->text);
	}
	table_print(&table, "Hooks' counters", out);
}

static void print_json(const struct job *job, struct json *json)
{
	json_open_object(json, "counters");
	for (size_t i = 0; i < job->notes->count; i++)
		if (job->notes->list[i]->type == BLOCK_COUNTER)
			json_uint(json, job->notes->list[i]->name, job->notes->list[i]->total);
	json_close_object(json);
}

static void free_notes(struct job *job)
{
	if (!job->notes)
		return;
	for (size_t i = 0; i < job->notes->count; i++)
		free(job->notes->list[i]->text);
	free(job->notes->list);
	map_free_values(&job->notes->by_name);
	free(job->notes);
}

const struct section notes_section = { merge, finish, print_text, print_json, free_notes };

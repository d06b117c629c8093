/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Lists the rules of a running job, summed over the processes that have the same one. */

#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"
#include "util/rules/rules.h"
#include "util/table/formats.h"

struct listed {
	char *name;
	char *backend;
	char *text;
	uint64_t processes;
	uint64_t hits;
	uint64_t bytes;
	uint64_t unhonoured;
};

struct listing {
	struct map by_text;
	struct listed **rules;
	size_t count;
};

static void add_line(struct listing *listing, char *line)
{
	char *columns[COLUMN_COUNT];
	struct listed *rule;

	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		columns[i] = strsep(&line, "\t");
		if (!columns[i])
			return;
		text_make_printable(columns[i]);
	}
	rule = map_intern(&listing->by_text,
			  hash_bytes(columns[COLUMN_TEXT], strlen(columns[COLUMN_TEXT])),
			  sizeof(*rule));
	if (!rule->processes++) {
		rule->name = must_format("%s", columns[COLUMN_NAME]);
		rule->backend = must_format("%s", columns[COLUMN_BACKEND]);
		rule->text = must_format("%s", columns[COLUMN_TEXT]);
		*PUSH(listing->rules, listing->count) = rule;
	}
	rule->hits += strtoull(columns[COLUMN_HITS], NULL, 10);
	rule->bytes += strtoull(columns[COLUMN_BYTES], NULL, 10);
	rule->unhonoured += strtoull(columns[COLUMN_UNHONOURED], NULL, 10);
}

static void add_reply(char *lines, void *listing)
{
	for (char *line; (line = strsep(&lines, "\n"));)
		add_line(listing, line);
}

#define RULE_COLUMNS(COLUMN)                                          \
	COLUMN(name, "rule", UNIT_TEXT, row->name)                    \
	COLUMN(backend, "back end", UNIT_TEXT, row->backend)          \
	COLUMN(processes, "processes", UNIT_COUNT, row->processes)    \
	COLUMN(hits, "hits", UNIT_COUNT, row->hits)                   \
	COLUMN(bytes, "bytes", UNIT_BYTES, row->bytes)                \
	COLUMN(unhonoured, "unhonoured", UNIT_COUNT, row->unhonoured) \
	COLUMN(text, "text", UNIT_TEXT, row->text)
DEFINE_COLUMNS(rule_columns, struct listed, RULE_COLUMNS);

static void add_rules(struct rows *rows, const void *source)
{
	const struct listing *listing = source;

	for (size_t i = 0; i < listing->count; i++)
		rows_add(rows, listing->rules[i]);
}

static void print_listing(const struct listing *listing, size_t processes, bool as_json)
{
	char *title = must_format("Rules in %zu process%s", processes, processes == 1 ? "" : "es");
	struct table table = { .title = title, .columns = &rule_columns, .rows = add_rules };

	if (as_json)
		table_print_json(&table, listing, &(struct json){ .out = stdout });
	else if (!table_print_text(&table, listing, NULL, stdout))
		printf("%s: none\n", title);
	free(title);
}

int list_job_rules(struct job_request *request, bool as_json)
{
	struct listing listing = { 0 };
	struct job_outcome outcome;
	bool complete;

	request->verb = VERB_LIST;
	request->accepted = add_reply;
	request->arg = &listing;
	complete = job_ask(request, &outcome);
	request->arg = NULL;
	if (outcome.done)
		print_listing(&listing, outcome.done, as_json);
	for (size_t i = 0; i < listing.count; i++) {
		free(listing.rules[i]->name);
		free(listing.rules[i]->backend);
		free(listing.rules[i]->text);
	}
	free(listing.rules);
	map_free_values(&listing.by_text);
	return complete ? EXIT_SUCCESS : EXIT_FAILURE;
}

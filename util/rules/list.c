/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The rules of a running job, summed over the processes that have the same one. */

#include <stdlib.h>
#include <string.h>

#include "src/text.h"
#include "src/units.h"
#include "util/report/job.h"
#include "util/rules/rules.h"
#include "util/table.h"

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

static void print_text(const struct listing *listing, size_t processes)
{
	struct table table =
		TABLE("<rule", "<back end", "processes", "hits", "bytes", "unhonoured", "<text");
	char *title = must_format("Rules in %zu process%s", processes, processes == 1 ? "" : "es");

	for (size_t i = 0; i < listing->count; i++) {
		const struct listed *rule = listing->rules[i];

		table_text(&table, rule->name);
		table_text(&table, rule->backend);
		table_text(&table, words_of_count(rule->processes).text);
		table_text(&table, words_of_count(rule->hits).text);
		table_text(&table, words_of_bytes(rule->bytes).text);
		table_text(&table, words_of_count(rule->unhonoured).text);
		table_text(&table, rule->text);
	}
	if (!listing->count)
		printf("%s: none\n", title);
	table_print(&table, title, stdout);
	free(title);
}

static void print_json(const struct listing *listing)
{
	struct json json = { .out = stdout };

	json_open_array(&json, NULL);
	for (size_t i = 0; i < listing->count; i++) {
		const struct listed *rule = listing->rules[i];

		json_open_object(&json, NULL);
		json_string(&json, "name", rule->name);
		json_string(&json, "backend", rule->backend);
		json_uint(&json, "processes", rule->processes);
		json_uint(&json, "hits", rule->hits);
		json_uint(&json, "bytes", rule->bytes);
		json_uint(&json, "unhonoured", rule->unhonoured);
		json_string(&json, "text", rule->text);
		json_close_object(&json);
	}
	json_close_array(&json);
}

int list_job_rules(struct job_request *request, bool as_json)
{
	struct listing listing = { 0 };
	size_t processes;
	bool complete;

	request->verb = VERB_LIST;
	request->accepted = add_reply;
	request->arg = &listing;
	complete = job_ask(request, &processes);
	request->arg = NULL;
	if (processes && as_json)
		print_json(&listing);
	else if (processes)
		print_text(&listing, processes);
	for (size_t i = 0; i < listing.count; i++) {
		free(listing.rules[i]->name);
		free(listing.rules[i]->backend);
		free(listing.rules[i]->text);
	}
	free(listing.rules);
	map_free_values(&listing.by_text);
	return complete ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A process with no fabric open cannot answer a request, so 'fiscope rules' predicts whether it
 * will refuse it, from the files that src/rules/control.h describes.
 */

#include <stdlib.h>
#include <string.h>

#include "src/rules/change.h"
#include "util/rules/rules.h"

/* A rule's text is the last column of its line, and cannot hold a tab. */
static struct rule_set *read_listing(const char *path)
{
	struct rule_errors errors = { 0 };
	char *texts = NULL, *listing, *rest;
	struct rule_set *set;
	size_t len;
	FILE *out;

	rest = listing = rule_file_read(path, &len, &errors);
	out = must_exist(open_memstream(&texts, &len));
	for (const char *line; (line = strsep(&rest, "\n")) && strchr(line, '\t');)
		fprintf(out, "%s\n", strrchr(line, '\t') + 1);
	fclose(out);
	set = rule_set_parse(must_exist(texts), len, &errors);
	free(texts);
	free(listing);
	return set;
}

/* A new rule on packets cannot be predicted, since only the process can try its device. */
static bool are_predictable(const struct rule_list *given, const struct rule_set *old,
			    struct rule_errors *errors)
{
	for (size_t i = 0; i < given->count; i++) {
		const struct rule *rule = given->rules[i];
		const struct rule *installed = rule_set_find(old, rule->name);

		if (rule->place && (!installed || strcmp(installed->text, rule->text) != 0)) {
			rule_errors_add(errors, rule,
					"the process has no fabric open, and a rule on packets "
					"cannot be queued; apply it once it has one");
			return false;
		}
	}
	return true;
}

static struct rule_set *after_request(const struct rule_set *old, struct control_request *request,
				      struct rule_errors *errors)
{
	struct rule_set *set = NULL;
	struct rule_list given;
	const char **names;
	size_t count;

	if (request->verb == VERB_REMOVE) {
		names = must_exist(control_request_names(request, &count));
		if (rule_set_has_all(old, names, count, errors))
			set = rule_set_without(old, names, count, errors);
		free(names);
	} else if (rule_list_parse(&given, request->body, request->body_len, errors)) {
		if (are_predictable(&given, old, errors))
			set = rule_set_with(old, &given, request->verb == VERB_REPLACE, errors);
		rule_list_free(&given);
	}
	return set;
}

/* Applies a queued request to the set, unless it is refused. Returns false if there is none. */
static bool follow_request(struct rule_set **set, const char *path, struct rule_errors *errors)
{
	struct control_request request;
	struct rule_set *next = NULL;
	size_t len;
	char *text = rule_file_read(path, &len, errors);

	if (!text)
		return false;
	if (control_request_read(&request, text, len))
		next = after_request(*set, &request, errors);
	if (next) {
		rule_set_free(*set);
		*set = next;
	}
	free(text);
	return true;
}

void predict_errors(const char *base, const char *request_path, struct rule_errors *errors)
{
	char *path = must_format("%s" CONTROL_IDLE, base);
	struct rule_set *set = read_listing(path);
	unsigned int queued = 0;

	do {
		free(path);
		path = must_format(CONTROL_QUEUED, base, queued++);
	} while (follow_request(&set, path, &(struct rule_errors){ 0 }));
	follow_request(&set, request_path, errors);
	rule_set_free(set);
	free(path);
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/rules/control.h"

#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"

bool control_request_read(struct control_request *request, char *text, size_t len)
{
	char *body = text, *source = strsep(&body, "\n");
	int verb = text_list_find(CONTROL_VERBS, '|', strsep(&source, " "));
	const char *ticket = strsep(&source, " ");

	if (verb < 0 || !source || !body)
		return false;
	*request = (struct control_request){ (enum control_verb)verb, ticket, source, body,
					     len - (size_t)(body - text) };
	return true;
}

const char **control_request_names(struct control_request *request, size_t *count)
{
	const char **names = calloc(request->body_len / 2 + 1, sizeof(*names));
	char *lines = request->body;

	*count = 0;
	for (const char *name; names && (name = strsep(&lines, "\n"));)
		if (*name)
			names[(*count)++] = name;
	return names;
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/rules/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "src/text/text.h"

struct rule_error *rule_errors_add(struct rule_errors *errors, const struct rule *rule,
				   const char *format, ...)
{
	struct rule_error *error;
	va_list args;

	if (errors->count == RULE_ERRORS_MAX)
		return NULL;
	error = &errors->list[errors->count++];
	*error = (struct rule_error){ .backend = BACKEND_OPS };
	if (rule) {
		error->line = rule->line;
		error->column = rule->column;
		error->backend = rule_backend_of(rule);
		TEXT_COPY(error->rule, rule->name);
	}
	va_start(args, format);
	vsnprintf(error->cause, sizeof(error->cause), format, args);
	va_end(args);
	text_make_printable(error->cause);
	return error;
}

void rule_errors_no_memory(struct rule_errors *errors)
{
	errors->lacked_memory = true;
	rule_errors_add(errors, NULL, "out of memory");
}

char *rule_error_format(const struct rule_error *error, const char *source, char *text, size_t size)
{
	char position[32] = "";

	if (error->line)
		snprintf(position, sizeof(position), ":%u:%u", error->line, error->column);
	if (*error->rule)
		snprintf(text, size, "%s%s: rule %s: %s", source, position, error->rule,
			 error->cause);
	else
		snprintf(text, size, "%s%s: %s", source, position, error->cause);
	if (size)
		text_make_printable(text);
	return text;
}

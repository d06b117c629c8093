/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/table/json_writer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"
#include "util/command/command.h"

/* Values down to this depth start a line. */
#define LINE_DEPTH 2

void write_quoted(FILE *out, const char *text)
{
	char *printable = must_exist(strdup(text));

	text_make_printable(printable);
	putc('"', out);
	for (const char *at = printable; *at; at++) {
		if (*at == '"' || *at == '\\')
			putc('\\', out);
		putc(*at, out);
	}
	putc('"', out);
	free(printable);
}

static void begin_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		putc(',', json->out);
	if (json->depth && json->depth <= LINE_DEPTH)
		fprintf(json->out, "\n%*s", (int)json->depth * 2, "");
	else if (json->needs_comma)
		putc(' ', json->out);
	if (key) {
		write_quoted(json->out, key);
		fputs(": ", json->out);
	}
	json->needs_comma = true;
}

static void open_with(struct json *json, const char *key, char bracket)
{
	begin_value(json, key);
	putc(bracket, json->out);
	json->depth++;
	json->needs_comma = false;
}

static void close_with(struct json *json, char bracket)
{
	if (json->depth-- <= LINE_DEPTH && json->needs_comma)
		fprintf(json->out, "\n%*s", (int)json->depth * 2, "");
	putc(bracket, json->out);
	json->needs_comma = json->depth;
	if (!json->depth)
		putc('\n', json->out);
}

void json_open_object(struct json *json, const char *key)
{
	open_with(json, key, '{');
}

void json_close_object(struct json *json)
{
	close_with(json, '}');
}

void json_open_array(struct json *json, const char *key)
{
	open_with(json, key, '[');
}

void json_close_array(struct json *json)
{
	close_with(json, ']');
}

void json_string(struct json *json, const char *key, const char *text)
{
	begin_value(json, key);
	if (text)
		write_quoted(json->out, text);
	else
		fputs("null", json->out);
}

void json_uint(struct json *json, const char *key, uint64_t value)
{
	begin_value(json, key);
	fprintf(json->out, "%" PRIu64, value);
}

void json_int(struct json *json, const char *key, int64_t value)
{
	begin_value(json, key);
	fprintf(json->out, "%" PRId64, value);
}

/* The command never sets a numeric locale, so the decimal separator is always a point. */
void json_double(struct json *json, const char *key, double value)
{
	begin_value(json, key);
	if (isfinite(value))
		fprintf(json->out, "%.15g", value);
	else
		fputs("null", json->out);
}

void json_hex(struct json *json, const char *key, uint64_t value)
{
	begin_value(json, key);
	fprintf(json->out, "\"0x%" PRIx64 "\"", value);
}

void json_bool(struct json *json, const char *key, bool value)
{
	begin_value(json, key);
	fputs(value ? "true" : "false", json->out);
}

void json_null(struct json *json, const char *key)
{
	json_string(json, key, NULL);
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_TABLE_JSON_WRITER_H
#define UTIL_TABLE_JSON_WRITER_H

/* The writer streams JSON, so that the output takes no memory. A key is NULL inside an array. */

#include <stdio.h>

#include "src/base/base.h"

/* Every document has this as its "schema". */
#define JSON_SCHEMA 1

struct json {
	FILE *out;
	unsigned int depth;
	bool needs_comma;
};

void json_open_object(struct json *json, const char *key);
void json_close_object(struct json *json);
void json_open_array(struct json *json, const char *key);
void json_close_array(struct json *json);

/* NULL becomes null, and bytes that are not printable UTF-8 become '?'. */
void json_string(struct json *json, const char *key, const char *text);
void json_uint(struct json *json, const char *key, uint64_t value);
void json_int(struct json *json, const char *key, int64_t value);
void json_double(struct json *json, const char *key, double value);
void json_hex(struct json *json, const char *key, uint64_t value);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);

/* Writes printable text in double quotes, escaped as both JSON and Prometheus want it. */
void write_quoted(FILE *out, const char *text);

#endif

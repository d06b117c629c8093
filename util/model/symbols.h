/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_SYMBOLS_H
#define UTIL_MODEL_SYMBOLS_H

/*
 * This names return addresses. Names come from the helper program "symbolize", and are kept in
 * the job directory, so that a report reads the same where the programs are not.
 *
 * The helper reads lines of fields between tabs:
 *	module KEY BUILD_ID SIZE MODIFIED lines|names PATH
 *	address OFFSET
 * Its answer, like the file in the job directory, has a frame for each inlined function too:
 *	module KEY complete|no-lines|rebuilt|missing
 *	frame OFFSET CALLEE FUNCTION FILE LINE
 * After an address's frames comes each jump to MPI with which the function that it called can end:
 *	tail OFFSET CALLEE FUNCTION FILE LINE
 */

#include "src/base/map.h"
#include "src/record/samples.h"

#define SYMBOLS_FILE "symbols.tsv"

/* These are in order from worst to best. */
enum naming { NAMING_NO_HELPER, NAMING_MISSING, NAMING_REBUILT, NAMING_NO_LINES, NAMING_COMPLETE };

struct module {
	char *key; /* The key is the build id, or else a hash of the path, size and time. */
	char *path;
	char *name; /* This is the file's name, made printable. */
	bool has_build_id;
	uint64_t size;
	uint64_t modified;
	enum naming naming;
	struct map addresses;
};

/* A member that is unknown is NULL or 0. */
struct source_line {
	char *callee;
	char *function;
	char *file;
	int line;
};

struct code_address {
	struct module *module;
	uint64_t offset;
	enum naming naming;
	/* The lines begin at first_line, innermost inlined function first. */
	struct source_line *lines;
	size_t first_line;
	size_t line_count;
	struct source_line *tail_calls;
	size_t tail_call_count;
};

struct symbols {
	struct map modules;
	char *problem; /* This says why the helper could not run, or is NULL. */
};

/* The build may be NULL, which means whatever file is at the path now. */
struct module *symbols_module(struct symbols *symbols, const char *path,
			      const struct record_module *build);
struct code_address *symbols_address(struct module *module, uint64_t offset);
/* Names every address that has been asked for, as far as can be. */
void symbols_resolve(struct symbols *symbols, const char *job_dir);
void symbols_free(struct symbols *symbols);

#endif

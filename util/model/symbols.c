/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/symbols.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/system/system.h"
#include "src/text/text.h"
#include "util/command/memory.h"
#include "util/model/libraries.h"
#include "util/system/helper.h"

#define MAX_INLINED 64

static const char *const naming_words[] = {
	[NAMING_NO_HELPER] = "unknown", [NAMING_MISSING] = "missing",
	[NAMING_REBUILT] = "rebuilt",	[NAMING_NO_LINES] = "no-lines",
	[NAMING_COMPLETE] = "complete",
};

struct module *symbols_module(struct symbols *symbols, const char *path,
			      const struct record_module *build)
{
	static const struct record_module any_build;
	char key[2 * BUILD_ID_MAX + 1];
	struct module *module;

	build = build ? build : &any_build;
	snprintf(key, sizeof(key), "file-%" PRIx64,
		 hash_u64(hash_text(path) + build->size) ^ build->modified);
	for (size_t i = 0; i < build->build_id_len; i++)
		snprintf(key + 2 * i, 3, "%02x", build->build_id[i]);
	module = map_intern(&symbols->modules, hash_text(key), sizeof(*module));
	if (module->path)
		return module;
	*module = (struct module){ .key = must_format("%s", key),
				   .path = must_format("%s", path),
				   .name = must_format("%s", basename(path)),
				   .has_build_id = build->build_id_len,
				   .size = build->size,
				   .modified = build->modified };
	text_make_printable(module->name);
	return module;
}

struct code_address *symbols_address(struct module *module, uint64_t offset)
{
	struct code_address *address = map_intern(&module->addresses, offset, sizeof(*address));

	address->module = module;
	address->offset = offset;
	return address;
}

/* This is the state of reading the "symbolize" helper's answer, or those kept in SYMBOLS_FILE. */
struct reading {
	struct symbols *symbols;
	FILE *additions; /* Lines with new information are copied here, unless it is NULL. */
	struct module *module; /* This is NULL while the module's lines are skipped. */
	enum naming naming;
	bool announced; /* The module's line has been copied to additions. */
	struct code_address *address; /* The frames being read belong to this address. */
};

static char *take_field(char **line)
{
	char *field = strsep(line, "\t");

	if (!field || !*field)
		return NULL;
	text_make_printable(field);
	return must_format("%s", field);
}

static uint64_t take_number(char **line, int base)
{
	const char *field = strsep(line, "\t");

	return field ? strtoull(field, NULL, base) : 0;
}

static void read_module(struct reading *reading, char *fields)
{
	struct module *module =
		map_get(&reading->symbols->modules, hash_text(strsep(&fields, "\t")));
	enum naming naming = NAMING_COMPLETE;

	while (naming && (!fields || strcmp(fields, naming_words[naming]) != 0))
		naming--;
	*reading = (struct reading){
		reading->symbols, reading->additions, module, naming, false, NULL
	};
	if (module && naming > module->naming)
		module->naming = naming;
}

/* Names that are replaced stay allocated, since stacks that were named earlier point to them. */
static void read_frame(struct reading *reading, char *fields, const char *whole_line,
		       bool is_tail_call)
{
	struct code_address *address = symbols_address(reading->module, take_number(&fields, 16));
	char *callee = take_field(&fields);
	struct source_line *line;

	if (!is_tail_call && address != reading->address && address->naming < reading->naming) {
		address->naming = reading->naming;
		address->first_line = address->line_count;
		reading->address = address;
	}
	if (address != reading->address ||
	    address->line_count + address->tail_call_count >= MAX_INLINED) {
		free(callee);
		return;
	}
	line = is_tail_call ? PUSH(address->tail_calls, address->tail_call_count) :
			      PUSH(address->lines, address->line_count);
	line->callee = callee;
	line->function = take_field(&fields);
	line->file = take_field(&fields);
	line->line = (int)(take_number(&fields, 10) & INT32_MAX);
	if (!reading->additions)
		return;
	if (!reading->announced)
		fprintf(reading->additions, "module\t%s\t%s\n", reading->module->key,
			naming_words[reading->naming]);
	reading->announced = true;
	fputs(whole_line, reading->additions);
}

static void read_names(struct symbols *symbols, FILE *in, FILE *additions)
{
	struct reading reading = { .symbols = symbols, .additions = additions };
	char *line = NULL;
	size_t size = 0;
	ssize_t len;

	while ((len = getline(&line, &size, in)) > 0 && line[len - 1] == '\n') {
		char *copy = must_format("%.*s", (int)strcspn(line, "\n"), line), *fields = copy;
		const char *kind = strsep(&fields, "\t");

		if (!strcmp(kind, "module"))
			read_module(&reading, fields);
		else if (reading.module && (!strcmp(kind, "frame") || !strcmp(kind, "tail")))
			read_frame(&reading, fields, line, !strcmp(kind, "tail"));
		free(copy);
	}
	free(line);
	fclose(in);
}

static int open_kept_names(const char *job_dir, int flags)
{
	char *path = must_format("%s/" SYMBOLS_FILE, job_dir);
	int fd = open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
	struct stat status;

	free(path);
	if (fd < 0 || (!fstat(fd, &status) && S_ISREG(status.st_mode)))
		return fd;
	close(fd);
	return -1;
}

/* An address without a line is asked for again, in case debug files have been installed since. */
static void write_request(const struct module *module, FILE *out)
{
	bool is_users = !library_of(module->name, NULL) && !is_system_code(module->name, NULL);
	const struct code_address *address;
	bool announced = false;

	for (size_t at = 0; (address = map_next(&module->addresses, &at));) {
		if (address->naming == NAMING_COMPLETE)
			continue;
		if (!announced)
			fprintf(out, "module\t%s\t%s\t%" PRIu64 "\t%" PRIu64 "\t%s\t%.*s\n",
				module->key, module->has_build_id ? module->key : "", module->size,
				module->modified, is_users ? "lines" : "names",
				(int)strcspn(module->path, "\n"), module->path);
		announced = true;
		fprintf(out, "address\t%" PRIx64 "\n", address->offset);
	}
}

static char *ask_helper(struct symbols *symbols)
{
	char *request, *answer = NULL;
	const struct module *module;
	size_t size;
	FILE *out = must_exist(open_memstream(&request, &size));

	for (size_t at = 0; (module = map_next(&symbols->modules, &at));)
		if (!is_system_code(module->name, NULL))
			write_request(module, out);
	fclose(out);
	if (size && !symbols->problem)
		answer = helper_output("symbolize", NULL, request, &symbols->problem);
	free(request);
	return answer;
}

/*
 * Reads the helper's answer, and appends what is new to SYMBOLS_FILE. If that cannot be written,
 * the next report just asks again.
 */
static void learn(struct symbols *symbols, char *answer, const char *job_dir)
{
	size_t size;
	char *additions;
	FILE *out = must_exist(open_memstream(&additions, &size));
	int fd;

	read_names(symbols, must_exist(fmemopen(answer, strlen(answer), "r")), out);
	fclose(out);
	fd = size ? open_kept_names(job_dir, O_WRONLY | O_APPEND | O_CREAT) : -1;
	if (fd >= 0) {
		write_all(fd, additions, size);
		close(fd);
	}
	free(additions);
}

void symbols_resolve(struct symbols *symbols, const char *job_dir)
{
	int fd = open_kept_names(job_dir, O_RDONLY);
	char *answer;

	if (fd >= 0)
		read_names(symbols, must_exist(fdopen(fd, "r")), NULL);
	answer = ask_helper(symbols);
	if (answer && *answer)
		learn(symbols, answer, job_dir);
	free(answer);
}

static void free_lines(struct source_line *lines, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		free(lines[i].callee);
		free(lines[i].function);
		free(lines[i].file);
	}
	free(lines);
}

static void free_address(struct code_address *address)
{
	free_lines(address->lines, address->line_count);
	free_lines(address->tail_calls, address->tail_call_count);
}

void symbols_free(struct symbols *symbols)
{
	struct code_address *address;
	struct module *module;

	for (size_t at = 0; (module = map_next(&symbols->modules, &at));) {
		for (size_t next = 0; (address = map_next(&module->addresses, &next));)
			free_address(address);
		map_free_values(&module->addresses);
		free(module->key);
		free(module->path);
		free(module->name);
	}
	map_free_values(&symbols->modules);
	free(symbols->problem);
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This helper program resolves return addresses for fiscope. util/model/symbols.h describes its
 * input and output.
 */

#include <dwarf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/text/text.h"
#include "util/command/memory.h"
#include "util/symbolize/image.h"

#define DEEPEST_SCOPE 128

/* This is the C++ ABI's __cxa_demangle(), which has no C header. */
char *demangle(const char *name, char *buffer, size_t *size, int *status) __asm__("__cxa_demangle");

static void cut_parameters(char *name)
{
	char *at = strrchr(name, ')');

	for (int open = 0; at && at > name; at--) {
		open += (*at == ')') - (*at == '(');
		if (!open) {
			*at = '\0';
			return;
		}
	}
}

static void print_field(const char *text)
{
	char *copy = must_format("%s", text ? text : "");

	text_make_printable(copy);
	printf("\t%s", copy);
	free(copy);
}

/* Prints a name without its parameters, its symbol version, or a clone's suffix like ".isra.0". */
static void print_function(const char *name)
{
	char *bare = must_format("%.*s", name ? (int)strcspn(name, ".@") : 0, name ? name : "");
	char *readable = strncmp(bare, "_Z", 2) ? NULL : demangle(bare, NULL, NULL, NULL);

	if (readable)
		cut_parameters(readable);
	print_field(readable ? readable : bare);
	free(readable);
	free(bare);
}

struct place {
	const char *file;
	int line;
};

static void print_line(const char *kind, uint64_t address, const char *callee, const char *function,
		       struct place place)
{
	printf("%s\t%" PRIx64, kind, address);
	print_function(callee);
	print_function(function);
	print_field(place.file);
	printf("\t%d\n", place.line);
}

/* Clang writes no .debug_aranges, so this falls back to searching every unit. */
static Dwarf_Die *unit_at(const struct image *image, uint64_t address, Dwarf_Addr *bias)
{
	Dwarf_Die *unit = dwfl_module_addrdie(image->module, address, bias);

	if (unit && dwarf_haspc(unit, address - *bias) > 0)
		return unit;
	for (unit = NULL; (unit = dwfl_module_nextcu(image->module, unit, bias));)
		if (dwarf_haspc(unit, address - *bias) > 0)
			return unit;
	return NULL;
}

static const char *name_of(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	const char *linkage =
		dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));

	return linkage && !strncmp(linkage, "_Z", 2) ? linkage : dwarf_diename(function);
}

/* A static C++ function has its full name only in its symbol. */
static const char *full_name_of(Dwarf_Die *function, const char *symbol)
{
	return name_of(function) && (!symbol || strncmp(symbol, "_Z", 2) != 0) ? name_of(function) :
										 symbol;
}

static struct place call_of(Dwarf_Die *inlined, Dwarf_Die *unit)
{
	Dwarf_Word file = 0, line = 0;
	Dwarf_Attribute attribute;
	Dwarf_Files *files;

	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) ||
	    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) ||
	    dwarf_getsrcfiles(unit, &files, NULL))
		return (struct place){ 0 };
	return (struct place){ dwarf_filesrc(files, file, NULL, NULL), (int)line };
}

static bool may_hold_functions(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);

	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram;
}

/*
 * Finds the scopes around an address, outermost first. dwarf_getscopes() misses the functions in a
 * namespace or a Fortran module, and nested functions.
 */
static size_t scopes_at(Dwarf_Die *unit, uint64_t address, Dwarf_Die scopes[DEEPEST_SCOPE])
{
	size_t depth = 0, found = 0;
	bool has_die = !dwarf_child(unit, &scopes[0]);

	while (has_die || depth > found) {
		bool holds_address = has_die && dwarf_haspc(&scopes[depth], address) > 0;

		if (holds_address)
			found = depth + 1;
		if (!has_die) {
			depth--;
		} else if ((holds_address || may_hold_functions(&scopes[depth])) &&
			   depth + 1 < DEEPEST_SCOPE) {
			has_die = !dwarf_child(&scopes[depth], &scopes[depth + 1]);
			depth++;
			continue;
		} else if (holds_address) {
			break;
		}
		has_die = !dwarf_siblingof(&scopes[depth], &scopes[depth]);
	}
	return found;
}

static struct place place_at(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address) : NULL;
	struct place place = { 0 };

	if (line && !dwarf_lineno(line, &place.line))
		place.file = dwarf_linesrc(line, NULL, NULL);
	return place;
}

/* DWARF 5 standardised GCC's call-site attributes under new names. */
static Dwarf_Attribute *either(Dwarf_Die *die, unsigned int name, unsigned int older,
			       Dwarf_Attribute *attribute)
{
	return dwarf_attr(die, name, attribute) ? attribute : dwarf_attr(die, older, attribute);
}

/*
 * Returns the MPI function that a call-site DIE tail-calls, or NULL. Sets *address to an address
 * within the jump instruction.
 */
static const char *mpi_tail_call(Dwarf_Die *die, Dwarf_Addr *address)
{
	Dwarf_Attribute attribute;
	Dwarf_Die callee;
	const char *name;

	if (!either(die, DW_AT_call_tail_call, DW_AT_GNU_tail_call, &attribute) ||
	    !dwarf_formref_die(either(die, DW_AT_call_origin, DW_AT_abstract_origin, &attribute),
			       &callee) ||
	    !(name = dwarf_diename(&callee)) || strncasecmp(name, "MPI_", 4) != 0)
		return NULL;
	if (!dwarf_formaddr(dwarf_attr(die, DW_AT_call_pc, &attribute), address))
		return name;
	if (dwarf_formaddr(either(die, DW_AT_call_return_pc, DW_AT_low_pc, &attribute), address))
		return NULL;
	--*address;
	return name;
}

/* Prints the MPI tail calls in path[0], the function that is called just before the address. */
static void print_tail_calls(uint64_t address, Dwarf_Die *unit, Dwarf_Die path[DEEPEST_SCOPE],
			     const char *function)
{
	bool has_die = !dwarf_child(&path[0], &path[1]);
	const char *callee;
	Dwarf_Addr jump;

	for (size_t depth = 1; depth;) {
		if (has_die && (callee = mpi_tail_call(&path[depth], &jump)))
			print_line("tail", address, callee, function, place_at(unit, jump));
		if (has_die && depth + 1 < DEEPEST_SCOPE &&
		    !dwarf_child(&path[depth], &path[depth + 1])) {
			depth++;
			continue;
		}
		depth -= !has_die;
		has_die = depth && !dwarf_siblingof(&path[depth], &path[depth]);
	}
}

static void name_tail_calls(const struct image *image, uint64_t address)
{
	uint64_t entry = image_call_target(image, address);
	const char *symbol = entry ? image_function_at(image, entry) : NULL;
	Dwarf_Die scopes[DEEPEST_SCOPE];
	Dwarf_Addr bias = 0;
	Dwarf_Die *unit = symbol ? unit_at(image, entry, &bias) : NULL;

	for (size_t i = unit ? scopes_at(unit, entry - bias, scopes) : 0; i--;) {
		if (dwarf_tag(&scopes[i]) != DW_TAG_subprogram)
			continue;
		scopes[0] = scopes[i];
		print_tail_calls(address, unit, scopes, full_name_of(&scopes[0], symbol));
		return;
	}
}

/*
 * Prints a line for each function that was inlined at the call, and one for the function around it.
 */
static void name_address(const struct image *image, uint64_t address, bool with_lines)
{
	const char *callee = image_callee_before(image, address);
	const char *function = image_function_at(image, address - 1);
	Dwarf_Die scopes[DEEPEST_SCOPE];
	Dwarf_Addr bias = 0;
	Dwarf_Die *unit = with_lines ? unit_at(image, address - 1, &bias) : NULL;
	struct place place = place_at(unit, address - 1 - bias);
	size_t count = unit ? scopes_at(unit, address - 1 - bias, scopes) : 0;

	for (size_t i = count; i--;) {
		if (dwarf_tag(&scopes[i]) == DW_TAG_inlined_subroutine) {
			print_line("frame", address, callee, name_of(&scopes[i]), place);
			place = call_of(&scopes[i], unit);
		} else if (dwarf_tag(&scopes[i]) == DW_TAG_subprogram) {
			function = full_name_of(&scopes[i], function);
			break;
		}
	}
	print_line("frame", address, callee, function, place);
	if (unit)
		name_tail_calls(image, address);
}

struct request {
	const char *key;
	const char *build_id;
	uint64_t size;
	uint64_t modified;
	bool with_lines;
	const char *path;
};

static bool is_same_build(const struct image *image, const struct request *request,
			  const struct stat *status)
{
	size_t wanted = strlen(request->build_id) / 2;
	const unsigned char *id;
	GElf_Addr where;
	char digits[3];

	if (!wanted)
		return !request->size || (request->size == (uint64_t)status->st_size &&
					  request->modified == (uint64_t)status->st_mtime);
	if (dwfl_module_build_id(image->module, &id, &where) < (int)wanted)
		return false;
	for (size_t i = 0; i < wanted; i++) {
		snprintf(digits, sizeof(digits), "%02x", id[i]);
		if (strncmp(digits, request->build_id + 2 * i, 2) != 0)
			return false;
	}
	return true;
}

/* Prints the module's status. Returns whether its addresses can be resolved. */
static bool open_module(struct image *image, const struct request *request)
{
	struct stat status;
	bool is_file = !stat(request->path, &status) && S_ISREG(status.st_mode);
	int fd = is_file ? open(request->path, O_RDONLY | O_CLOEXEC) : -1;
	bool found = fd >= 0 && image_open(image, request->path, fd);
	bool usable = found && is_same_build(image, request, &status);
	const char *outcome = found ? "rebuilt" : "missing";
	Dwarf_Addr bias;

	if (usable)
		outcome = !request->with_lines || dwfl_module_getdwarf(image->module, &bias) ?
				  "complete" :
				  "no-lines";
	printf("module\t%s\t%s\n", request->key, outcome);
	return usable;
}

static const char *next_field(char **line)
{
	const char *field = strsep(line, "\t");

	return field ? field : "";
}

static struct request parse_request(char *line)
{
	struct request request = { .key = next_field(&line) };

	request.build_id = next_field(&line);
	request.size = strtoull(next_field(&line), NULL, 10);
	request.modified = strtoull(next_field(&line), NULL, 10);
	request.with_lines = !strcmp(next_field(&line), "lines");
	request.path = line ? line : "";
	return request;
}

int main(void)
{
	bool usable = false, with_lines = false;
	struct image image = { 0 };
	char *line = NULL;
	size_t size = 0;

	/* libdw would send the job's build ids to these servers, and wait 90 s for each. */
	unsetenv("DEBUGINFOD_URLS");
	while (getline(&line, &size, stdin) > 0) {
		char *rest = line;

		line[strcspn(line, "\n")] = '\0';
		if (!strcmp(next_field(&rest), "module")) {
			struct request request = parse_request(rest);

			image_close(&image);
			image = (struct image){ 0 };
			usable = open_module(&image, &request);
			with_lines = request.with_lines;
		} else if (usable) {
			name_address(&image, strtoull(next_field(&rest), NULL, 16), with_lines);
		}
	}
	image_close(&image);
	free(line);
	return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}

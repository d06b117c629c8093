/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/symbolize/image.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/command/memory.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define DIGIT_BITS 11
#define DIGITS (1U << DIGIT_BITS)

/* This is a radix sort, since qsort() of a large library's symbols took most of a report's time. */
static void sort_by_address(struct image_symbol **symbols, size_t count)
{
	struct image_symbol *from = *symbols, *to = must_calloc(count + 1, sizeof(*to));
	uint64_t highest = 0;

	for (size_t i = 0; i < count; i++)
		highest = max_u64(highest, from[i].address);
	for (unsigned int shift = 0; shift < 64 && highest >> shift; shift += DIGIT_BITS) {
		size_t starts[DIGITS + 1] = { 0 };

		for (size_t i = 0; i < count; i++)
			starts[(from[i].address >> shift) % DIGITS + 1]++;
		for (size_t digit = 1; digit < DIGITS; digit++)
			starts[digit] += starts[digit - 1];
		for (size_t i = 0; i < count; i++)
			to[starts[(from[i].address >> shift) % DIGITS]++] = from[i];
		*symbols = to;
		to = from;
		from = *symbols;
	}
	free(to);
}

/* We build our own index, since libdw's look-up reads the whole table for each address. */
static void index_functions(struct image *image)
{
	for (int i = 1, count = dwfl_module_getsymtab(image->module); i < count; i++) {
		GElf_Addr address;
		GElf_Word section;
		GElf_Sym symbol;
		const char *name = dwfl_module_getsym_info(image->module, i, &symbol, &address,
							   &section, NULL, NULL);

		if (name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && section != SHN_UNDEF)
			*PUSH(image->functions, image->function_count) =
				(struct image_symbol){ address, symbol.st_size, name,
						       GELF_ST_BIND(symbol.st_info) == STB_WEAK };
	}
	sort_by_address(&image->functions, image->function_count);
}

static void add_imports(struct image *image, Elf_Data *relocations, Elf_Scn *symbols)
{
	Elf_Data *table = elf_getdata(symbols, NULL);
	GElf_Rela relocation;
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!gelf_getshdr(symbols, &header))
		return;
	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		const char *name = gelf_getsym(table, (int)GELF_R_SYM(relocation.r_info), &symbol) ?
					   elf_strptr(image->elf, header.sh_link, symbol.st_name) :
					   NULL;

		if (name && *name)
			*PUSH(image->imports, image->import_count) = (struct image_symbol){
				.address = relocation.r_offset, .size = 1, .name = name
			};
	}
}

static void index_imports(struct image *image)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
		    header.sh_flags & SHF_ALLOC)
			add_imports(image, elf_getdata(section, NULL),
				    elf_getscn(image->elf, header.sh_link));
	sort_by_address(&image->imports, image->import_count);
}

static bool has_debug_file(const char *path, const char *link)
{
	static const char *const places[][2] = { { "", "" },
						 { "", ".debug/" },
						 { DEBUG_ROOT, "" } };
	const char *name = basename(path);
	bool found = link && *link == '/';

	for (size_t i = 0; !found && i < ARRAY_SIZE(places); i++) {
		char *file = must_format("%s%.*s%s%s%s", places[i][0], (int)(name - path), path,
					 places[i][1], link ? link : name, link ? "" : ".debug");

		found = strcmp(file, path) != 0 && !access(file, F_OK);
		free(file);
	}
	return found;
}

/* libdw's standard search loads libdebuginfod and libcurl if it fails, which takes milliseconds. */
static int find_debuginfo(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			  const char *path, const char *link, GElf_Word crc, char **found)
{
	return (path && has_debug_file(path, link) ? dwfl_standard_find_debuginfo :
						     dwfl_build_id_find_debuginfo)(
		module, data, name, base, path, link, crc, found);
}

bool image_open(struct image *image, const char *path, int fd)
{
	static const Dwfl_Callbacks callbacks = {
		.find_elf = dwfl_build_id_find_elf,
		.find_debuginfo = find_debuginfo,
		.section_address = dwfl_offline_section_address,
	};
	Dwarf_Addr bias;

	*image = (struct image){ .session = must_exist(dwfl_begin(&callbacks)) };
	image->module = dwfl_report_elf(image->session, path, path, fd, 0, true);
	dwfl_report_end(image->session, NULL, NULL);
	if (!image->module) {
		close(fd);
		return false;
	}
	image->elf = dwfl_module_getelf(image->module, &bias);
	if (!image->elf)
		return false;
	index_functions(image);
	index_imports(image);
	return true;
}

void image_close(struct image *image)
{
	dwfl_end(image->session);
	free(image->functions);
	free(image->imports);
}

/* Of two names for one address, the strong one is shown, or else the first in the alphabet. */
static bool is_preferred(const struct image_symbol *a, const struct image_symbol *b)
{
	return a->weak != b->weak ? b->weak : strcmp(a->name, b->name) < 0;
}

static const struct image_symbol *find(const struct image_symbol *symbols, size_t count,
				       uint64_t address)
{
	const struct image_symbol *best = NULL;
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (symbols[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low && (!best || symbols[low - 1].address == best->address); low--)
		if (!best || is_preferred(&symbols[low - 1], best))
			best = &symbols[low - 1];
	return best && address - best->address < best->size ? best : NULL;
}

const char *image_function_at(const struct image *image, uint64_t address)
{
	const struct image_symbol *symbol = find(image->functions, image->function_count, address);

	return symbol ? symbol->name : NULL;
}

static const uint8_t *bytes_at(const struct image *image, uint64_t address, size_t len)
{
	size_t size = 0;
	const uint8_t *file = (const uint8_t *)elf_rawfile(image->elf, &size);
	GElf_Phdr segment;

	for (int i = 0; file && gelf_getphdr(image->elf, i, &segment); i++) {
		uint64_t into = address - segment.p_vaddr, at = segment.p_offset + into;

		if (segment.p_type == PT_LOAD && into < segment.p_filesz && at < size &&
		    len <= size - at)
			return file + at;
	}
	return NULL;
}

/* Returns the target of an x86 instruction made of this opcode and a displacement, or 0. */
static uint64_t target_of(const struct image *image, uint64_t address, const char *opcode)
{
	size_t len = strlen(opcode);
	int32_t displacement;
	const uint8_t *code = bytes_at(image, address, len + sizeof(displacement));

	if (!code || memcmp(code, opcode, len) != 0)
		return 0;
	memcpy(&displacement, code + len, sizeof(displacement));
	return address + len + sizeof(displacement) + (uint64_t)(int64_t)displacement;
}

#define X86_CALL "\xe8"
#define X86_CALL_THROUGH "\xff\x15"
#define X86_JUMP_THROUGH "\xff\x25"
#define X86_ENDBR "\xf3\x0f\x1e\xfa"
#define X86_BND "\xf2"

static bool is_x86(const struct image *image)
{
	GElf_Ehdr header;

	return gelf_getehdr(image->elf, &header) && header.e_machine == EM_X86_64;
}

uint64_t image_call_target(const struct image *image, uint64_t address)
{
	return is_x86(image) ? target_of(image, address - 5, X86_CALL) : 0;
}

const char *image_callee_before(const struct image *image, uint64_t address)
{
	static const char *const plt_entries[] = { X86_JUMP_THROUGH, X86_ENDBR X86_JUMP_THROUGH,
						   X86_ENDBR X86_BND X86_JUMP_THROUGH };
	const struct image_symbol *symbol;
	uint64_t target, slot;

	if (!is_x86(image))
		return NULL;
	target = image_call_target(image, address);
	slot = target_of(image, address - 6, X86_CALL_THROUGH);
	for (size_t i = 0; target && !slot && i < ARRAY_SIZE(plt_entries); i++)
		slot = target_of(image, target, plt_entries[i]);
	if (slot && (symbol = find(image->imports, image->import_count, slot)))
		return symbol->name;
	symbol = find(image->functions, image->function_count, target);
	return target && symbol && symbol->address == target ? symbol->name : NULL;
}

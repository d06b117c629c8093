/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/symbolize/image.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/command/memory.h"

/* Of two names for one address, the strong one sorts last, which is the one that find() returns. */
static int by_address(const void *left, const void *right)
{
	const struct image_symbol *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return a->weak != b->weak ? b->weak - a->weak : strcmp(b->name, a->name);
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
	if (image->functions)
		qsort(image->functions, image->function_count, sizeof(*image->functions),
		      by_address);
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
	if (image->imports)
		qsort(image->imports, image->import_count, sizeof(*image->imports), by_address);
}

bool image_open(struct image *image, const char *path, int fd)
{
	static const Dwfl_Callbacks callbacks = {
		.find_elf = dwfl_build_id_find_elf,
		.find_debuginfo = dwfl_standard_find_debuginfo,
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

static const struct image_symbol *find(const struct image_symbol *symbols, size_t count,
				       uint64_t address)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (symbols[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address - symbols[low - 1].address < symbols[low - 1].size ?
		       &symbols[low - 1] :
		       NULL;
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

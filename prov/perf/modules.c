/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the module that contains an address, and records its path and build id. */

#include "prov/perf/modules.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "prov/perf/writer.h"
#include "src/base/heap.h"
#include "src/record/samples.h"
#include "src/system/module.h"

#define MAX_MODULES 1024
#define PROGRAM_LINK "/proc/self/exe"

static uint32_t module_count;

#if MODULES_ARE_LOCK_FREE
/* Linkers put the ELF header and the program headers at the start of the first segment. */
static bool find_module(struct dl_phdr_info *module, uintptr_t address)
{
	struct dl_find_object found;
	const ElfW(Ehdr) * header;

	if (_dl_find_object((void *)address, &found))
		return false;
	*module = (struct dl_phdr_info){ .dlpi_addr = found.dlfo_link_map->l_addr,
					 .dlpi_name = found.dlfo_link_map->l_name };
	header = found.dlfo_map_start;
	if (!module->dlpi_name[0]) {
		module->dlpi_phdr = (const void *)getauxval(AT_PHDR);
		module->dlpi_phnum = (ElfW(Half))getauxval(AT_PHNUM);
	} else if (!memcmp(header->e_ident, ELFMAG, SELFMAG) &&
		   header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) <=
			   (size_t)getpagesize()) {
		module->dlpi_phdr = (const void *)((const char *)header + header->e_phoff);
		module->dlpi_phnum = header->e_phnum;
	}
	return true;
}
#else
struct search {
	struct dl_phdr_info *found;
	uintptr_t address;
};

static int match(struct dl_phdr_info *module, size_t size UNUSED, void *arg)
{
	const struct search *search = arg;

	if (!module_holds(module, search->address))
		return 0;
	memcpy(search->found, module, offsetof(struct dl_phdr_info, dlpi_adds));
	return 1;
}

/* The result stays valid, since a module with a frame on our stack stays loaded. */
static bool find_module(struct dl_phdr_info *module, uintptr_t address)
{
	return dl_iterate_phdr(match, &(struct search){ module, address });
}
#endif

static size_t round_up(size_t size, size_t alignment)
{
	return (size + alignment - 1) / alignment * alignment;
}

static void read_build_id(struct record_module *block, const char *notes, size_t size,
			  size_t alignment)
{
	for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
		const ElfW(Nhdr) *note = (const void *)(notes + at);
		size_t contents = round_up(at + sizeof(*note) + note->n_namesz, alignment);

		if (contents + note->n_descsz > size)
			return;
		if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof(ELF_NOTE_GNU) &&
		    !memcmp(note + 1, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU))) {
			block->build_id_len = (uint32_t)min_u64(note->n_descsz, BUILD_ID_MAX);
			memcpy(block->build_id, notes + contents, block->build_id_len);
		}
		at = round_up(contents + note->n_descsz, alignment);
	}
}

/* realpath() fails on a program that has been rebuilt since it started. */
static bool find_program(char path[PATH_MAX])
{
	static const char mark[] = " (deleted)";
	const ssize_t mark_len = sizeof(mark) - 1;
	ssize_t len = readlink(PROGRAM_LINK, path, PATH_MAX - 1);

	if (len > mark_len && !memcmp(path + len - mark_len, mark, mark_len))
		len -= mark_len;
	if (len >= 0)
		path[len] = '\0';
	return len >= 0;
}

static struct record_module *add_module(uint64_t key, const struct dl_phdr_info *module)
{
	const char *name = module->dlpi_name[0] ? module->dlpi_name : PROGRAM_LINK;
	struct record_module fresh = { .id = ATOMIC_ADD(module_count, 1) }, *block;
	char *resolved = heap_alloc(PATH_MAX);
	const char *path = name;
	struct stat status;

	if (resolved &&
	    (module->dlpi_name[0] ? !!realpath(name, resolved) : find_program(resolved)))
		path = resolved;
	if (!stat(name, &status)) {
		fresh.size = (uint64_t)status.st_size;
		fresh.modified = (uint64_t)status.st_mtime;
	}
	for (size_t i = 0; i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
		uintptr_t notes = module->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_NOTE && module_holds(module, notes))
			read_build_id(&fresh, (const char *)notes, segment->p_memsz,
				      segment->p_align == 8 ? 8 : 4);
	}
	block = writer_intern(
		key, NEW_BLOCK(BLOCK_MODULE, fresh, .tail = path, .tail_size = strlen(path) + 1));
	heap_free(resolved);
	return block;
}

static uint64_t frame_at(const struct dl_phdr_info *module, uintptr_t address)
{
	uint64_t key = block_key(BLOCK_MODULE, module->dlpi_addr,
				 hash_bytes(module->dlpi_name, strlen(module->dlpi_name)));
	const struct record_module *block = writer_find(key);

	if (!block && LOAD(module_count) < MAX_MODULES)
		block = add_module(key, module);
	if (!block)
		return 0;
	return (uint64_t)block->id << FRAME_OFFSET_BITS | frame_offset(address - module->dlpi_addr);
}

uint64_t modules_locate(uintptr_t address)
{
	struct dl_phdr_info module;

	return find_module(&module, address) ? frame_at(&module, address) : 0;
}

bool modules_is_fiscope(uintptr_t address)
{
	struct dl_phdr_info module;

	return find_module(&module, address) && (module_holds(&module, (uintptr_t)modules_locate) ||
						 module_holds(&module, (uintptr_t)fiscope_now));
}

void modules_forked(void)
{
	module_count = 0;
}

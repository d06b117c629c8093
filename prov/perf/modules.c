/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the module that contains an address, and records its path and build id. */

#include "prov/perf/modules.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "prov/perf/writer.h"
#include "src/base/heap.h"
#include "src/record/samples.h"
#include "src/system/module.h"
#include "src/system/system.h"

#define MAX_MODULES 1024
#define MAX_SEGMENTS 32
#define PROGRAM_LINK "/proc/self/exe"

/* The name and the addresses are in memory that goes when the module is unloaded. */
struct module {
	uintptr_t base;
	const char *name; /* The program's own name is empty. */
	uintptr_t header; /* Linkers put the ELF header at the start of the first segment. */
	uintptr_t unwind_index;
};

/* Reads a module's memory, and returns the bytes copied. */
typedef size_t copier(void *to, uintptr_t from, size_t size);

static uint32_t module_count;

static size_t copy_directly(void *to, uintptr_t from, size_t size)
{
	memcpy(to, (const void *)from, size);
	return size;
}

#if MODULES_ARE_LOCK_FREE
static bool find_module(struct module *module, uintptr_t address, copier *copy)
{
	struct dl_find_object found;
	struct link_map map;

	if (_dl_find_object((void *)address, &found) ||
	    copy(&map, (uintptr_t)found.dlfo_link_map, sizeof(map)) < sizeof(map))
		return false;
	*module = (struct module){ map.l_addr, map.l_name, (uintptr_t)found.dlfo_map_start,
				   (uintptr_t)found.dlfo_eh_frame };
	return true;
}
#else
struct search {
	struct module *found;
	uintptr_t address;
};

static int match(struct dl_phdr_info *info, size_t size UNUSED, void *arg)
{
	const struct search *search = arg;

	if (!module_holds(info, search->address))
		return 0;
	*search->found = (struct module){ .base = info->dlpi_addr, .name = info->dlpi_name };
	for (size_t i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && !search->found->header)
			search->found->header = info->dlpi_addr + segment->p_vaddr;
		if (segment->p_type == PT_GNU_EH_FRAME)
			search->found->unwind_index = info->dlpi_addr + segment->p_vaddr;
	}
	return 1;
}

static bool find_module(struct module *module, uintptr_t address, copier *copy UNUSED)
{
	return dl_iterate_phdr(match, &(struct search){ module, address });
}
#endif

static size_t round_up(size_t size, size_t alignment)
{
	return (size + alignment - 1) / alignment * alignment;
}

static void search_notes(struct record_module *block, uintptr_t notes, size_t size,
			 size_t alignment, copier *copy)
{
	struct {
		ElfW(Nhdr) head;
		char name[sizeof(ELF_NOTE_GNU)];
	} note;

	for (size_t at = 0; at + sizeof(note) <= size;) {
		size_t contents;

		if (copy(&note, notes + at, sizeof(note)) < sizeof(note))
			return;
		contents = round_up(at + sizeof(note.head) + note.head.n_namesz, alignment);
		if (contents + note.head.n_descsz > size)
			return;
		if (note.head.n_type == NT_GNU_BUILD_ID &&
		    note.head.n_namesz == sizeof(note.name) &&
		    !memcmp(note.name, ELF_NOTE_GNU, sizeof(note.name)))
			block->build_id_len =
				(uint32_t)copy(block->build_id, notes + contents,
					       min_u64(note.head.n_descsz, BUILD_ID_MAX));
		at = round_up(contents + note.head.n_descsz, alignment);
	}
}

/* Returns the number of program headers that it copied. */
static size_t copy_segments(ElfW(Phdr) segments[MAX_SEGMENTS], const struct module *module,
			    copier *copy)
{
	uintptr_t table = getauxval(AT_PHDR);
	size_t count = getauxval(AT_PHNUM);
	ElfW(Ehdr) header;

	if (module->name[0]) {
		if (copy(&header, module->header, sizeof(header)) < sizeof(header) ||
		    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
		    header.e_phoff + header.e_phnum * sizeof(*segments) > (size_t)getpagesize())
			return 0;
		table = module->header + header.e_phoff;
		count = header.e_phnum;
	}
	return copy(segments, table, min_u64(count, MAX_SEGMENTS) * sizeof(*segments)) /
	       sizeof(*segments);
}

static NOINLINE void read_build_id(struct record_module *block, const struct module *module,
				   copier *copy)
{
	ElfW(Phdr) segments[MAX_SEGMENTS];
	struct dl_phdr_info info = { .dlpi_addr = module->base, .dlpi_phdr = segments };

	info.dlpi_phnum = (ElfW(Half))copy_segments(segments, module, copy);
	for (size_t i = 0; i < info.dlpi_phnum; i++) {
		uintptr_t notes = module->base + segments[i].p_vaddr;

		if (segments[i].p_type == PT_NOTE && module_holds(&info, notes))
			search_notes(block, notes, segments[i].p_memsz,
				     segments[i].p_align == 8 ? 8 : 4, copy);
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

static struct record_module *add_module(uint64_t key, const struct module *module, copier *copy)
{
	const char *name = module->name[0] ? module->name : PROGRAM_LINK;
	struct record_module fresh = { .id = ATOMIC_ADD(module_count, 1) }, *block;
	char *resolved = heap_alloc(PATH_MAX);
	const char *path = name;
	struct stat status;

	if (resolved && (module->name[0] ? !!realpath(name, resolved) : find_program(resolved)))
		path = resolved;
	if (!stat(name, &status)) {
		fresh.size = (uint64_t)status.st_size;
		fresh.modified = (uint64_t)status.st_mtime;
	}
	read_build_id(&fresh, module, copy);
	block = writer_intern(
		key, NEW_BLOCK(BLOCK_MODULE, fresh, .tail = path, .tail_size = strlen(path) + 1));
	heap_free(resolved);
	return block;
}

static uint64_t frame_at(const struct module *module, uintptr_t address, copier *copy)
{
	uint64_t key = block_key(BLOCK_MODULE, module->base,
				 hash_bytes(module->name, strlen(module->name)));
	const struct record_module *block = writer_find(key);

	if (!block && LOAD(module_count) < MAX_MODULES)
		block = add_module(key, module, copy);
	if (!block)
		return 0;
	return (uint64_t)block->id << FRAME_OFFSET_BITS | frame_offset(address - module->base);
}

uint64_t modules_locate(uintptr_t address)
{
	struct module module;

	return find_module(&module, address, copy_directly) ?
		       frame_at(&module, address, copy_directly) :
		       0;
}

struct sampled_place modules_locate_sampled(uintptr_t address, char name[PATH_MAX])
{
	struct module module, again;

	/* The second look-up shows that the name was copied before dlclose() freed it. */
	if (!find_module(&module, address, copy_if_mapped) ||
	    !memchr(name, '\0', copy_if_mapped(name, (uintptr_t)module.name, PATH_MAX)) ||
	    !find_module(&again, address, copy_if_mapped) || again.name != module.name)
		return (struct sampled_place){ 0 };
	module.name = name;
	return (struct sampled_place){ frame_at(&module, address, copy_if_mapped),
				       module.unwind_index };
}

/* The address of its name identifies a loaded module. */
static const char *name_at(uintptr_t address)
{
	struct module module;

	return find_module(&module, address, copy_directly) ? module.name : NULL;
}

bool modules_is_fiscope(uintptr_t address)
{
	static const char *perf, *core;
	const char *name = name_at(address);

	if (!LOAD_ACQUIRE(perf)) {
		STORE(core, name_at((uintptr_t)fiscope_now));
		STORE_RELEASE(perf, name_at((uintptr_t)modules_locate));
	}
	return name && (name == LOAD(perf) || name == LOAD(core));
}

void modules_forked(void)
{
	module_count = 0;
}

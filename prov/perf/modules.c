/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which file an address belongs to, and what identifies that file's build. */

#include "prov/perf/modules.h"

#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "prov/perf/writer.h"
#include "src/record/samples.h"

#define MOST_MODULES 1024
#define PROGRAM_LINK "/proc/self/exe"

static uint32_t module_count;

struct search {
	uintptr_t address;
	struct dl_phdr_info
		found; /* stays valid: a module with a frame on our stack stays loaded */
};

static bool holds(const struct dl_phdr_info *module, uintptr_t address)
{
	for (size_t i = 0; i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD &&
		    address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
			return true;
	}
	return false;
}

static int match(struct dl_phdr_info *module, size_t size UNUSED, void *arg)
{
	struct search *search = arg;

	if (!holds(module, search->address))
		return 0;
	memcpy(&search->found, module, offsetof(struct dl_phdr_info, dlpi_adds));
	return 1;
}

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

/* realpath() fails on a program that has been rebuilt since it started. The caller frees it. */
static char *program_path(void)
{
	static const char mark[] = " (deleted)";
	const ssize_t mark_len = sizeof(mark) - 1;
	char *path = calloc(1, PATH_MAX);
	ssize_t len = path ? readlink(PROGRAM_LINK, path, PATH_MAX - 1) : -1;

	if (len < 0) {
		free(path);
		return NULL;
	}
	if (len > mark_len && !strcmp(path + len - mark_len, mark))
		path[len - mark_len] = '\0';
	return path;
}

static struct record_module *add_module(uint64_t key, const struct dl_phdr_info *module)
{
	const char *name = module->dlpi_name[0] ? module->dlpi_name : PROGRAM_LINK;
	struct record_module fresh = { .id = ATOMIC_ADD(module_count, 1) }, *block;
	char *resolved = module->dlpi_name[0] ? realpath(name, NULL) : program_path();
	const char *path = resolved ? resolved : name;
	struct stat status;

	if (!stat(name, &status)) {
		fresh.size = (uint64_t)status.st_size;
		fresh.modified = (uint64_t)status.st_mtime;
	}
	for (size_t i = 0; i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
		uintptr_t notes = module->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_NOTE && holds(module, notes))
			read_build_id(&fresh, (const char *)notes, segment->p_memsz,
				      segment->p_align == 8 ? 8 : 4);
	}
	block = writer_intern(
		key, NEW_BLOCK(BLOCK_MODULE, fresh, .tail = path, .tail_size = strlen(path) + 1));
	free(resolved);
	return block;
}

static uint64_t frame_at(const struct dl_phdr_info *module, uintptr_t address)
{
	uint64_t key = block_key(BLOCK_MODULE, module->dlpi_addr,
				 hash_bytes(module->dlpi_name, strlen(module->dlpi_name)));
	const struct record_module *block = writer_find(key);

	if (!block && LOAD(module_count) < MOST_MODULES)
		block = add_module(key, module);
	if (!block)
		return 0;
	return (uint64_t)block->id << FRAME_OFFSET_BITS | frame_offset(address - module->dlpi_addr);
}

static bool is_fiscope(const struct dl_phdr_info *module)
{
	return holds(module, (uintptr_t)modules_locate) || holds(module, (uintptr_t)fiscope_now);
}

size_t modules_locate(void *const *addresses, size_t count, uint64_t *frames)
{
	struct search search = { 0 };
	bool left_fiscope = false, met_fiscope = false;
	size_t depth = 0;

	for (size_t i = 0; i < count; i++) {
		bool known;

		search.address = (uintptr_t)addresses[i];
		known = holds(&search.found, search.address) || dl_iterate_phdr(match, &search);
		/* A sanitizer's own backtrace() comes even before our frames. */
		if (!left_fiscope && known && is_fiscope(&search.found))
			met_fiscope = true;
		else
			left_fiscope = met_fiscope;
		if (left_fiscope)
			frames[depth++] = known ? frame_at(&search.found, search.address) : 0;
	}
	return depth;
}

void modules_forked(void)
{
	module_count = 0;
}

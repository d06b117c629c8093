/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/system/got.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
#define IS_SLOT(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#elif defined(__aarch64__)
#define IS_SLOT(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#elif defined(__powerpc64__) && _CALL_ELF == 2
#define IS_SLOT(type) ((type) == R_PPC64_JMP_SLOT || (type) == R_PPC64_GLOB_DAT)
#else
#define IS_SLOT(type) false
#endif

static const ElfW(Phdr) * segment_of(const struct dl_phdr_info *module, uint32_t type)
{
	for (size_t i = 0; i < module->dlpi_phnum; i++)
		if (module->dlpi_phdr[i].p_type == type)
			return &module->dlpi_phdr[i];
	return NULL;
}

static uintptr_t dynamic_value(const struct dl_phdr_info *module, int64_t tag)
{
	const ElfW(Phdr) *segment = segment_of(module, PT_DYNAMIC);
	const ElfW(Dyn) *entry = segment ? (void *)(module->dlpi_addr + segment->p_vaddr) : NULL;

	for (; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* The loader leaves the addresses in a read-only dynamic section relative. */
static const void *dynamic_table(const struct dl_phdr_info *module, int64_t tag)
{
	uintptr_t address = dynamic_value(module, tag);

	return (void *)(address && address < module->dlpi_addr ? module->dlpi_addr + address :
								 address);
}

void got_each_slot(const struct dl_phdr_info *module,
		   void (*visit)(const char *name, void **slot, void *arg), void *arg)
{
	static const int64_t tables[][2] = { { DT_JMPREL, DT_PLTRELSZ }, { DT_RELA, DT_RELASZ } };
	const ElfW(Sym) *symbols = dynamic_table(module, DT_SYMTAB);
	const char *names = dynamic_table(module, DT_STRTAB);

	for (size_t i = 0; symbols && names && i < ARRAY_SIZE(tables); i++) {
		const ElfW(Rela) *entry = dynamic_table(module, tables[i][0]);
		size_t count = entry ? dynamic_value(module, tables[i][1]) / sizeof(*entry) : 0;

		for (; count--; entry++)
			if (IS_SLOT(ELF64_R_TYPE(entry->r_info)))
				visit(names + symbols[ELF64_R_SYM(entry->r_info)].st_name,
				      (void **)(module->dlpi_addr + entry->r_offset), arg);
	}
}

/* The loader protects whole pages only, so the last part of the segment may stay writable. */
static bool is_read_only(const struct dl_phdr_info *module, uintptr_t page, uintptr_t page_size)
{
	const ElfW(Phdr) *relro = segment_of(module, PT_GNU_RELRO);
	uintptr_t start = relro ? module->dlpi_addr + relro->p_vaddr : 0;

	return relro && page + page_size > start && page + page_size <= start + relro->p_memsz;
}

int got_write(const struct dl_phdr_info *module, void **slot, void *function)
{
	uintptr_t page_size = (uintptr_t)getpagesize(), page = (uintptr_t)slot & -page_size;
	bool read_only = is_read_only(module, page, page_size);

	if (read_only && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE))
		return -errno;
	STORE_RELEASE(*slot, function);
	if (read_only)
		mprotect((void *)page, page_size, PROT_READ);
	return 0;
}

bool module_contains(const struct dl_phdr_info *module, const void *address)
{
	for (size_t i = 0; i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD &&
		    (uintptr_t)address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
			return true;
	}
	return false;
}

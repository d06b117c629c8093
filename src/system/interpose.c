/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/system/interpose.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct work {
	const struct interposition *list; /* The list is sorted by original. */
	size_t count;
	int error;
};

static uintptr_t page_of(uintptr_t address)
{
	return address - address % (uintptr_t)getpagesize();
}

static int protect(uintptr_t first, uintptr_t last, int protection)
{
	return mprotect((void *)page_of(first), last + 1 - page_of(first), protection) ? -errno : 0;
}

/* The dynamic linker leaves the last, partial page of the RELRO segment writable. */
static int protection_at(const struct dl_phdr_info *module, uintptr_t address)
{
	const ElfW(Phdr) *relro = module_segment_at(module, PT_GNU_RELRO, address);
	const ElfW(Phdr) *segment = module_segment_at(module, PT_LOAD, address);

	if (relro && address < page_of(module->dlpi_addr + relro->p_vaddr + relro->p_memsz))
		return PROT_READ;
	return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
	       (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

static int change_symbols(const struct dl_phdr_info *library, const struct work *work)
{
	uintptr_t first = UINTPTR_MAX, last = 0;
	int protection, error;

	for (size_t i = 0; i < work->count; i++) {
		first = min_u64(first, (uintptr_t)work->list[i].symbol);
		last = max_u64(last, (uintptr_t)(work->list[i].symbol + 1) - 1);
	}
	protection = protection_at(library, first);
	error = protect(first, last, protection | PROT_WRITE);
	if (error)
		return error;
	for (size_t i = 0; i < work->count; i++)
		STORE(work->list[i].symbol->st_value,
		      (uintptr_t)work->list[i].wrapper - library->dlpi_addr);
	return protect(first, last, protection);
}

static int compare_originals(const void *a, const void *b)
{
	uintptr_t left = ((const struct interposition *)a)->original;
	uintptr_t right = ((const struct interposition *)b)->original;

	return (left > right) - (left < right);
}

/* Sanitizers are off, since a relocation may point into the job's data, between red zones. */
__attribute__((no_sanitize("address", "thread"))) static int
change_slot(const struct dl_phdr_info *module, uintptr_t address, const ElfW(Sym) * symbol,
	    const struct work *work)
{
	struct interposition bound = { .original = *(volatile uintptr_t *)address };
	const struct interposition *found;
	int protection, error;

	/* This rules out nearly all slots before their symbols, which are scattered, are read. */
	if (bound.original < work->list[0].original ||
	    bound.original > work->list[work->count - 1].original)
		return 0;
	found = bsearch(&bound, work->list, work->count, sizeof(bound), compare_originals);
	if (!found || (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC &&
		       ELF64_ST_TYPE(symbol->st_info) != STT_NOTYPE))
		return 0;
	protection = protection_at(module, address);
	error = protection & PROT_WRITE ? 0 : protect(address, address, protection | PROT_WRITE);
	if (error)
		return error;
	*(void *volatile *)address = found->wrapper;
	return protection & PROT_WRITE ? 0 : protect(address, address, protection);
}

/* Patches each relocation that names a function: PLT slots, GOT entries and function pointers. */
static void change_relocations(const struct dl_phdr_info *module, int table_tag, int size_tag,
			       struct work *work)
{
	const ElfW(Rela) *relocations = module_table(module, table_tag);
	const ElfW(Sym) *symbols = module_table(module, DT_SYMTAB);
	size_t count = module_value(module, size_tag) / sizeof(*relocations);
	/*
	 * Relocations without a symbol come first, and are skipped: large libraries have millions.
	 */
	size_t first = table_tag == DT_RELA ? module_value(module, DT_RELACOUNT) : 0;

	for (size_t i = first; i < count && !work->error; i++) {
		const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
		uintptr_t address = module->dlpi_addr + relocations[i].r_offset;

		if (symbol != symbols && !(address % sizeof(void *)))
			work->error = change_slot(module, address, symbol, work);
	}
}

static int change_module(struct dl_phdr_info *module, size_t size UNUSED, void *work)
{
	change_relocations(module, DT_JMPREL, DT_PLTRELSZ, work);
	change_relocations(module, DT_RELA, DT_RELASZ, work);
	return 0;
}

int interpose(const struct dl_phdr_info *library, struct interposition *list, size_t count)
{
	struct work work = { list, count, 0 };
	Dl_info unused;

	for (size_t i = 0; i < count; i++)
		list[i].original = library->dlpi_addr + list[i].symbol->st_value;
	qsort(list, count, sizeof(*list), compare_originals);
	work.error = count ? change_symbols(library, &work) : 0;
	/*
	 * dladdr() waits for another thread's dlopen(). Every module that has bound one of the
	 * original functions is then fully relocated, and its pages have their final protection.
	 */
	dladdr(list, &unused);
	if (count && !work.error)
		dl_iterate_phdr(change_module, &work);
	return work.error;
}

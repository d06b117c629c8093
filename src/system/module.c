/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/system/module.h"

#include <string.h>

const ElfW(Phdr) *
	module_segment_at(const struct dl_phdr_info *module, uint32_t type, uintptr_t address)
{
	for (size_t i = 0; i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[i];

		if (segment->p_type == type &&
		    address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
			return segment;
	}
	return NULL;
}

uintptr_t module_value(const struct dl_phdr_info *module, int tag)
{
	const ElfW(Dyn) *entry = NULL;

	for (size_t i = 0; i < module->dlpi_phnum; i++)
		if (module->dlpi_phdr[i].p_type == PT_DYNAMIC)
			entry = (const void *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
	for (; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* The dynamic linker leaves the address relative if the dynamic section is read-only. */
void *module_table(const struct dl_phdr_info *module, int tag)
{
	uintptr_t address = module_value(module, tag);

	return (void *)(address && !module_holds(module, address) ? module->dlpi_addr + address :
								    address);
}

const char *module_soname(const struct dl_phdr_info *module)
{
	uintptr_t offset = module_value(module, DT_SONAME);

	return offset ? (const char *)module_table(module, DT_STRTAB) + offset : "";
}

struct lookup {
	ElfW(Sym) * symbols;
	const char *names;
	const char *name;
};

static bool is_definition(const struct lookup *lookup, uint32_t index)
{
	const ElfW(Sym) *symbol = &lookup->symbols[index];

	return symbol->st_shndx != SHN_UNDEF &&
	       !strcmp(lookup->names + symbol->st_name, lookup->name);
}

/* These return the symbol's index, or STN_UNDEF. */
static uint32_t search_gnu_hash(const struct lookup *lookup, const uint32_t *table)
{
	uint32_t bucket_count = table[0], first_symbol = table[1], hash = 5381;
	const uint32_t *buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof(*table));
	const uint32_t *hashes = buckets + bucket_count;

	for (const char *at = lookup->name; *at; at++)
		hash = hash * 33 + (unsigned char)*at;
	for (uint32_t i = bucket_count ? buckets[hash % bucket_count] : STN_UNDEF; i; i++) {
		if ((hashes[i - first_symbol] | 1) == (hash | 1) && is_definition(lookup, i))
			return i;
		if (hashes[i - first_symbol] & 1)
			break;
	}
	return STN_UNDEF;
}

static uint32_t search_sysv_hash(const struct lookup *lookup, const uint32_t *table)
{
	uint32_t bucket_count = table[0], hash = 0, i;
	const uint32_t *buckets = table + 2, *next = buckets + bucket_count;

	for (const char *at = lookup->name; *at; at++) {
		hash = (hash << 4) + (unsigned char)*at;
		hash = (hash ^ (hash & 0xf0000000) >> 24) & 0x0fffffff;
	}
	i = bucket_count ? buckets[hash % bucket_count] : STN_UNDEF;
	while (i && !is_definition(lookup, i))
		i = next[i];
	return i;
}

ElfW(Sym) * module_symbol(const struct dl_phdr_info *module, const char *name)
{
	struct lookup lookup = { module_table(module, DT_SYMTAB), module_table(module, DT_STRTAB),
				 name };
	const uint32_t *table;
	uint32_t index = STN_UNDEF;

	if (!lookup.symbols || !lookup.names)
		return NULL;
	if ((table = module_table(module, DT_GNU_HASH)))
		index = search_gnu_hash(&lookup, table);
	else if ((table = module_table(module, DT_HASH)))
		index = search_sysv_hash(&lookup, table);
	return index ? &lookup.symbols[index] : NULL;
}

void *module_address_of(const struct dl_phdr_info *module, const char *name)
{
	const ElfW(Sym) *symbol = module_symbol(module, name);

	return symbol ? (void *)(module->dlpi_addr + symbol->st_value) : NULL;
}

struct search {
	struct dl_phdr_info *found;
	const char *name;
};

static int take_definer(struct dl_phdr_info *module, size_t size UNUSED, void *arg)
{
	const struct search *search = arg;

	if (!module_symbol(module, search->name))
		return 0;
	memcpy(search->found, module, offsetof(struct dl_phdr_info, dlpi_adds));
	return 1;
}

bool module_find_definer(struct dl_phdr_info *found, const char *name)
{
	return dl_iterate_phdr(take_definer, &(struct search){ found, name });
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/entries.h"

#define SLOT_INDEX(table, slot) (offsetof(table_##table, slot) / sizeof(table_slot) - 1)
/* The conditional makes the compiler check the entry against the slot's type. */
#define ENTRY(table, slot, function)               \
	[TABLE_##table][SLOT_INDEX(table, slot)] = \
		(table_slot)(1 ? function : (__typeof__(((table_##table *)0)->slot))0),
#define ROW_ENTRY(id, name, table, slot, ...) ENTRY(table, slot, enter_##id)

typedef table_slot entry_tables[TABLE_KIND_COUNT][ARRAY_SIZE(((struct table *)0)->slots)];

/* clang-format off */
static const entry_tables entries = {
	FISCOPE_TRANSFERS(ROW_ENTRY)
	FISCOPE_CALLS(ROW_ENTRY)
};

static const entry_tables fast_entries = {
	ENTRY(cq, read, fast_cq_read)
	ENTRY(cq, readfrom, fast_cq_readfrom)
	ENTRY(cntr, read, fast_cntr_read)
};
/* clang-format on */

table_slot entry_for(enum table_kind kind, size_t index)
{
	return fast_entries[kind][index] ? fast_entries[kind][index] : entries[kind][index];
}

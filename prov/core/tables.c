/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/tables.h"

#include <string.h>

#include "prov/core/entries.h"
#include "prov/core/obj.h"

#define KNOWN_SIZE(name, type, position) [TABLE_##name] = sizeof(struct type),
static const size_t known_size[TABLE_KIND_COUNT] = { TABLE_KINDS(KNOWN_SIZE) };

/* In every fid struct the table pointers come straight after struct fid. */
static void **pointer_at(struct fid *fid, unsigned int position)
{
	return position ? (void **)(void *)(fid + 1) + (position - 1) : (void **)&fid->ops;
}

static struct table *copy_at(const struct obj *obj, unsigned int position)
{
	return position ? &obj->copies[position - 1] : (struct table *)&obj->fid_ops;
}

static enum table_kind kind_at(const struct obj *obj, unsigned int position)
{
	return position ? obj->class->tables[position - 1] : TABLE_fid;
}

/* Other threads may be calling through the copy, so each slot is written once, and whole. */
static void fill(struct table *copy, const struct table *original, enum table_kind kind)
{
	/* Callers check the size for later slots alone, so providers get away with too small a one. */
	size_t size = min_u64(max_u64(original->size, known_size[kind]), sizeof(*copy));
	size_t count = size / sizeof(table_slot);

	for (size_t i = 0; i < ARRAY_SIZE(copy->slots); i++) {
		table_slot slot = i + 1 < count ? original->slots[i] : NULL;
		table_slot entry = slot ? entry_for(kind, i) : NULL;

		STORE(copy->slots[i], entry ? entry : slot);
	}
	STORE(copy->size, min_u64(original->size, sizeof(*copy)));
}

/* The state hangs from fid->ops, so that table is taken first and given back last. */
void tables_take(struct obj *obj)
{
	for (unsigned int position = 0; kind_at(obj, position); position++) {
		void **pointer = pointer_at(obj->face, position);
		struct table *copy = copy_at(obj, position);
		struct table *table = *pointer;

		if (!table || table == copy)
			continue;
		STORE(obj->original[position], table);
		fill(copy, table, kind_at(obj, position));
		STORE_RELEASE(*pointer, copy);
	}
}

static void restore(struct fid *fid, const struct obj *obj, unsigned int from)
{
	unsigned int position = 0;

	while (kind_at(obj, position))
		position++;
	while (position-- > from)
		if (*pointer_at(fid, position) == copy_at(obj, position))
			STORE_RELEASE(*pointer_at(fid, position), obj->original[position]);
}

void tables_return(struct obj *obj, unsigned int from)
{
	restore(obj->face, obj, from);
}

void tables_disown(struct fid *copy, const struct obj *source)
{
	if (copy != source->face)
		restore(copy, source, POSITION_fid);
}

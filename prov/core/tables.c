/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/tables.h"

struct entry_points entry_points;

#define KNOWN_SIZE(name, type, position) [TABLE_##name] = sizeof(struct type),
static const size_t known_size[TABLE_KIND_COUNT] = { TABLE_KINDS(KNOWN_SIZE) };

/* In every fid struct the table pointers come straight after struct fid. */
static void **pointer_at(struct fid *fid, unsigned int position)
{
	return position ? (void **)(void *)(fid + 1) + (position - 1) : (void **)&fid->ops;
}

static struct table *copy_at(const struct tables *tables, unsigned int position)
{
	return position ? &tables->copies[position - 1] : (struct table *)&tables->fid_ops;
}

static enum table_kind kind_at(const struct tables *tables, unsigned int position)
{
	return position ? tables->kinds[position - 1] : TABLE_fid;
}

/*
 * Other threads may be calling through the copy, so each slot is written once, and whole.
 * They read it as a plain word, which ThreadSanitizer would call a race.
 */
__attribute__((no_sanitize("thread"))) static void fill(const struct tables *tables,
							unsigned int position)
{
	const struct table *original = tables->original[position];
	struct table *copy = copy_at(tables, position);
	enum table_kind kind = kind_at(tables, position);
	/*
	 * libfabric checks a table's size only before using a slot that was added later, so some
	 * providers state too small a size.
	 */
	size_t size = min_u64(max_u64(original->size, known_size[kind]), sizeof(*copy));
	size_t count = size / sizeof(table_slot);

	for (size_t i = 0; i < ARRAY_SIZE(copy->slots); i++) {
		table_slot slot = i + 1 < count ? original->slots[i] : NULL;
		table_slot entry = slot ? entry_points.choose(tables, kind, i) : NULL;

		STORE(copy->slots[i], entry ? entry : slot);
	}
	STORE(copy->size, min_u64(original->size, sizeof(*copy)));
}

/* The object's state is found through fid->ops, so that table is taken first and given back last. */
bool tables_take(struct tables *tables)
{
	bool took = false;

	for (unsigned int position = 0; kind_at(tables, position); position++) {
		void **pointer = pointer_at(tables->handle, position);
		struct table *copy = copy_at(tables, position);
		struct table *table = *pointer;

		if (!table || table == copy)
			continue;
		STORE(tables->original[position], table);
		fill(tables, position);
		STORE_RELEASE(*pointer, copy);
		took = true;
	}
	return took;
}

void tables_refill(struct tables *tables)
{
	for (unsigned int position = 1; kind_at(tables, position); position++)
		if (*pointer_at(tables->handle, position) == copy_at(tables, position))
			fill(tables, position);
}

static void restore(struct fid *fid, const struct tables *tables, unsigned int from)
{
	unsigned int position = 0;

	while (kind_at(tables, position))
		position++;
	while (position-- > from)
		if (*pointer_at(fid, position) == copy_at(tables, position))
			STORE_RELEASE(*pointer_at(fid, position), tables->original[position]);
}

void tables_return(struct tables *tables, unsigned int from)
{
	restore(tables->handle, tables, from);
}

void tables_disown(struct fid *copy, const struct tables *source)
{
	if (copy != source->handle)
		restore(copy, source, POSITION_fid);
}

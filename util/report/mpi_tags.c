/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/report/mpi_tags.h"

/*
 * The layout depends on the MPI's version, its settings and the provider. Every receive ignores
 * the same protocol bits, which tells most layouts apart. The rest differ in whether the source is
 * in the tag, or else in remote CQ data with a directed receive.
 */

enum sourcing { SOURCING_UNSEEN, SOURCING_IN_TAG, SOURCING_IN_DATA };

struct field {
	uint8_t shift;
	uint8_t bits;
};

struct tag_layout {
	enum record_mpi mpi;
	enum sourcing sourcing;
	uint64_t always_ignored;
	struct field tag;
	struct field source;
	struct field communicator;
};

#define BIT(n) (1ULL << (n))

static const struct tag_layout layouts[] = {
	/* mtl_ofi_tag_mode: ofi_tag_full, ofi_tag_1, one of those two, and ofi_tag_2. */
	{ RECORD_OPEN_MPI, SOURCING_IN_DATA, BIT(32), { 0, 32 }, { 0, 0 }, { 34, 30 } },
	{ RECORD_OPEN_MPI, SOURCING_IN_TAG, BIT(32), { 0, 32 }, { 34, 18 }, { 52, 12 } },
	{ RECORD_OPEN_MPI, SOURCING_UNSEEN, BIT(32), { 0, 32 }, { 0, 0 }, { 0, 0 } },
	{ RECORD_OPEN_MPI, SOURCING_IN_TAG, BIT(20), { 0, 20 }, { 22, 18 }, { 40, 24 } },
	{ RECORD_OPEN_MPI, SOURCING_UNSEEN, BIT(20), { 0, 20 }, { 22, 18 }, { 40, 24 } },
	/* MPICH 5. */
	{ RECORD_MPICH, SOURCING_IN_DATA, BIT(54) | BIT(55), { 0, 31 }, { 0, 0 }, { 31, 20 } },
};

/* The lowest bit of an MPICH context marks collectives. */
#define MPICH_COLLECTIVE 1U

static uint64_t mask_of(struct field field)
{
	return (BIT(field.bits) - 1) << field.shift;
}

static uint32_t value_of(struct field field, uint64_t tag)
{
	return (uint32_t)((tag & mask_of(field)) >> field.shift);
}

static enum sourcing sourcing_of(const struct record_header *header)
{
	enum sourcing sourcing = SOURCING_UNSEEN;

	RECORD_EACH (record_cell, cell, header, BLOCK_CELL) {
		unsigned int traits = fiscope_op_traits(cell->subject.code);

		if (!is_own_transfer(cell->subject) || !(traits & FISCOPE_TAGGED))
			continue;
		if (traits & FISCOPE_DATA || (traits & FISCOPE_RECV && cell->subject.peer))
			return SOURCING_IN_DATA;
		if (traits & FISCOPE_SEND && !(traits & FISCOPE_FLAGS))
			sourcing = SOURCING_IN_TAG;
	}
	return sourcing;
}

/* Leaves out the bits that MPI_ANY_TAG and MPI_ANY_SOURCE add. */
static bool explains(const struct tag_layout *layout, const struct fiscope_flight *flight)
{
	uint64_t wildcards = mask_of(layout->tag) | mask_of(layout->source);

	return flight_state(flight) != FISCOPE_FLIGHT_UNUSED && is_receive(flight->code) &&
	       !(flight->flags & FISCOPE_FLIGHT_INNER) &&
	       (flight->ignore & ~wildcards) == layout->always_ignored;
}

static bool is_in_use(const struct tag_layout *layout, const struct record_header *header)
{
	RECORD_EACH (record_flights, block, header, BLOCK_FLIGHTS)
		for (size_t i = 0; i < record_flight_count(block); i++)
			if (explains(layout, &block->flights[i]))
				return true;
	return false;
}

const struct tag_layout *tag_layout_of(const struct record_header *header)
{
	enum sourcing sourcing = header->mpi ? sourcing_of(header) : SOURCING_UNSEEN;

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (layouts[i].mpi == header->mpi && layouts[i].sourcing == sourcing &&
		    is_in_use(&layouts[i], header))
			return &layouts[i];
	/* Open MPI has only one layout that sends the source as data. */
	return header->mpi == RECORD_OPEN_MPI && sourcing == SOURCING_IN_DATA ? &layouts[0] : NULL;
}

/* Acknowledgements and rendezvous messages set other bits, and then use the fields otherwise. */
static bool is_plain_message(const struct tag_layout *layout, const struct fiscope_flight *flight)
{
	uint64_t fields = mask_of(layout->tag) | mask_of(layout->source) |
			  mask_of(layout->communicator) | layout->always_ignored;

	if (!(fiscope_op_traits(flight->code) & FISCOPE_TAGGED) ||
	    (is_receive(flight->code) && !explains(layout, flight)))
		return false;
	return !layout->communicator.bits || !(flight->tag & ~fields);
}

struct mpi_envelope tag_decode(const struct tag_layout *layout, const struct fiscope_flight *flight)
{
	struct mpi_envelope envelope = { 0 };

	if (!layout || !is_plain_message(layout, flight))
		return envelope;
	envelope.known = true;
	envelope.any_tag = is_receive(flight->code) && flight->ignore & mask_of(layout->tag);
	envelope.tag = (int)value_of(layout->tag, flight->tag);
	envelope.has_communicator = layout->communicator.bits;
	envelope.communicator = value_of(layout->communicator, flight->tag);
	envelope.has_source = layout->source.bits && is_receive(flight->code);
	envelope.source = flight->ignore & mask_of(layout->source) ?
				  MPI_ANY :
				  (int)value_of(layout->source, flight->tag);
	if (layout->mpi == RECORD_MPICH) {
		envelope.internal = envelope.communicator & MPICH_COLLECTIVE;
		envelope.communicator &= ~MPICH_COLLECTIVE;
	} else if (flight->tag & BIT(layout->tag.bits - 1)) {
		/* Open MPI's own tags are negative. */
		envelope.internal = true;
		envelope.tag = (int)(flight->tag | ~mask_of(layout->tag));
	}
	return envelope;
}

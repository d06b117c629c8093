/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A tag's layout depends on the MPI's version, its settings and the provider. Every receive ignores
 * the same protocol bits, which tells most layouts apart. The rest differ in whether the source is
 * in the tag, or else in remote CQ data with a directed receive.
 */

#include "src/job/mpi_tags.h"

#include "src/system/module.h"

struct field {
	uint8_t shift;
	uint8_t bits;
};

struct tag_layout {
	enum record_mpi mpi;
	unsigned int sourcings; /* This is a mask of the enum tag_sourcing values that fit. */
	uint64_t always_ignored;
	struct field tag;
	struct field source;
	struct field communicator;
};

#define BIT(n) (1ULL << (n))
#define BITS(first, last) (BIT((last) + 1) - BIT(first))
#define UNSEEN BIT(SOURCING_UNSEEN)
#define IN_TAG BIT(SOURCING_IN_TAG)
#define IN_DATA BIT(SOURCING_IN_DATA)

static const struct tag_layout layouts[] = {
	/*
	 * These are Open MPI's ofi_tag_full, ofi_tag_1, the part common to ofi_tag_full and
	 * ofi_tag_1, and ofi_tag_2.
	 */
	{ RECORD_OPEN_MPI, IN_DATA, BIT(32), { 0, 32 }, { 0, 0 }, { 34, 30 } },
	{ RECORD_OPEN_MPI, IN_TAG, BIT(32), { 0, 32 }, { 34, 18 }, { 52, 12 } },
	{ RECORD_OPEN_MPI, UNSEEN, BIT(32), { 0, 32 }, { 0, 0 }, { 0, 0 } },
	{ RECORD_OPEN_MPI, IN_TAG | UNSEEN, BIT(20), { 0, 20 }, { 22, 18 }, { 40, 24 } },
	/* These are MPICH 3.4 and 4.0, then 4.1, then 4.2 to 5. */
	{ RECORD_MPICH, IN_DATA | UNSEEN, BITS(52, 54), { 0, 31 }, { 0, 0 }, { 31, 20 } },
	{ RECORD_MPICH, IN_DATA | UNSEEN, BITS(53, 54), { 0, 31 }, { 0, 0 }, { 31, 20 } },
	{ RECORD_MPICH, IN_DATA | UNSEEN, BITS(54, 55), { 0, 31 }, { 0, 0 }, { 31, 20 } },
	/* These are MPICH on cxi: 4.1, then 4.2 to 5. */
	{ RECORD_MPICH, IN_DATA | UNSEEN, BITS(42, 43), { 0, 20 }, { 0, 0 }, { 20, 20 } },
	{ RECORD_MPICH, IN_DATA | UNSEEN, BITS(43, 44), { 0, 20 }, { 0, 0 }, { 20, 20 } },
	/* Intel MPI directs its receives although the source is in the tag. */
	{ RECORD_MPICH,
	  IN_DATA | IN_TAG | UNSEEN,
	  BITS(61, 62),
	  { 0, 20 },
	  { 40, 20 },
	  { 20, 20 } },
};

/* The low bits of an MPICH context mark collectives, and their parts within or between nodes. */
#define MPICH_COLLECTIVE 1U
#define MPICH_SUBCOMMUNICATOR 6U

static const struct {
	const char *name;
	int open_mpi_tag;
	int mpich_tag;
} collectives[] = {
	{ "MPI_Allgather", -10, 7 },	   { "MPI_Allgatherv", -11, 8 },
	{ "MPI_Allreduce", -12, 14 },	   { "MPI_Alltoall", -13, 9 },
	{ "MPI_Alltoallv", -14, 10 },	   { "MPI_Alltoallw", -15, 25 },
	{ "MPI_Barrier", -16, 1 },	   { "MPI_Bcast", -17, 2 },
	{ "MPI_Exscan", -18, 24 },	   { "MPI_Gather", -19, 3 },
	{ "MPI_Gatherv", -20, 4 },	   { "MPI_Reduce", -21, 11 },
	{ "MPI_Reduce_scatter", -22, 17 }, { "MPI_Reduce_scatter_block", -23, 28 },
	{ "MPI_Scan", -24, 20 },	   { "MPI_Scatter", -25, 5 },
	{ "MPI_Scatterv", -26, 6 },
};

/* dlsym() would miss an MPI that was loaded locally, as mpi4py loads it. */
enum record_mpi mpi_in_process(void)
{
	struct dl_phdr_info library;

	if (module_find_definer(&library, "ompi_mpi_comm_world"))
		return RECORD_OPEN_MPI;
	if (module_find_definer(&library, "MPIR_Dup_fn") ||
	    module_find_definer(&library, "MPIR_Err_create_code"))
		return RECORD_MPICH;
	return RECORD_MPI_UNKNOWN;
}

static uint64_t mask_of(struct field field)
{
	return (BIT(field.bits) - 1) << field.shift;
}

static uint32_t value_of(struct field field, uint64_t tag)
{
	return (uint32_t)((tag & mask_of(field)) >> field.shift);
}

enum tag_sourcing tag_sourcing_after(enum tag_sourcing so_far, unsigned int code, bool directed)
{
	unsigned int traits = fiscope_op_traits(code);

	if (so_far == SOURCING_IN_DATA || !(traits & FISCOPE_TAGGED))
		return so_far;
	if (traits & FISCOPE_DATA || (traits & FISCOPE_RECV && directed))
		return SOURCING_IN_DATA;
	return traits & FISCOPE_SEND && !(traits & FISCOPE_FLAGS) ? SOURCING_IN_TAG : so_far;
}

/* Tests whether a receive's ignore bits fit the layout, with or without MPI's wildcards. */
static bool explains(const struct tag_layout *layout, uint64_t ignore)
{
	uint64_t wildcards = mask_of(layout->tag) | mask_of(layout->source);

	return (ignore & ~wildcards) == layout->always_ignored;
}

const struct tag_layout *tag_layout_find(enum record_mpi mpi, enum tag_sourcing sourcing,
					 uint64_t ignore)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (layouts[i].mpi == mpi && layouts[i].sourcings & BIT(sourcing) &&
		    explains(&layouts[i], ignore))
			return &layouts[i];
	return NULL;
}

/* Open MPI has only one layout that sends the source as data. */
const struct tag_layout *tag_layout_of_sender(enum record_mpi mpi, enum tag_sourcing sourcing)
{
	return mpi == RECORD_OPEN_MPI && sourcing == SOURCING_IN_DATA ? &layouts[0] : NULL;
}

/* Acknowledgements and rendezvous messages set other bits, and use the fields differently. */
static bool is_plain_message(const struct tag_layout *layout, uint64_t tag)
{
	uint64_t fields = mask_of(layout->tag) | mask_of(layout->source) |
			  mask_of(layout->communicator) | layout->always_ignored;

	return !layout->communicator.bits || !(tag & ~fields);
}

static const char *collective_of(enum record_mpi mpi, int tag)
{
	for (size_t i = 0; i < ARRAY_SIZE(collectives); i++)
		if (tag ==
		    (mpi == RECORD_MPICH ? collectives[i].mpich_tag : collectives[i].open_mpi_tag))
			return collectives[i].name;
	return NULL;
}

struct mpi_envelope tag_envelope(const struct tag_layout *layout, unsigned int code, uint64_t tag,
				 uint64_t ignore)
{
	bool receives = fiscope_op_traits(code) & FISCOPE_RECV;
	struct mpi_envelope envelope = { 0 };

	if (!layout || !(fiscope_op_traits(code) & FISCOPE_TAGGED) ||
	    (receives && !explains(layout, ignore)) || !is_plain_message(layout, tag))
		return envelope;
	envelope.known = true;
	envelope.any_tag = receives && ignore & mask_of(layout->tag);
	envelope.tag = (int)value_of(layout->tag, tag);
	envelope.has_communicator = layout->communicator.bits;
	envelope.communicator = value_of(layout->communicator, tag);
	envelope.has_source = layout->source.bits && receives;
	envelope.source =
		ignore & mask_of(layout->source) ? MPI_ANY : (int)value_of(layout->source, tag);
	if (layout->mpi == RECORD_MPICH) {
		envelope.internal = envelope.communicator & MPICH_COLLECTIVE;
		/* In a subcommunicator, the source counts within the node or among the nodes. */
		envelope.has_source &= !(envelope.communicator & MPICH_SUBCOMMUNICATOR);
		envelope.communicator &= ~(MPICH_COLLECTIVE | MPICH_SUBCOMMUNICATOR);
	} else if (tag & BIT(layout->tag.bits - 1)) {
		/* Open MPI's own tags are negative. */
		envelope.internal = true;
		envelope.tag = (int)(tag | ~mask_of(layout->tag));
	}
	if (envelope.internal && !envelope.any_tag)
		envelope.collective = collective_of(layout->mpi, envelope.tag);
	return envelope;
}

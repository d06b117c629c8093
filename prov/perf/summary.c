/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Prints a process's own summary at exit, and logs the table that libfabric's own perf hook logs.
 */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "prov/core/libfabric.h"
#include "prov/perf/parts.h"
#include "src/record/mpi.h"
#include "src/text/text.h"
#include "src/text/units.h"

struct totals {
	uint64_t count;
	uint64_t bytes;
	uint64_t weight;
	uint64_t weighted_sum; /* This sums the PMU's counts if there are any, else call times. */
};

static void add_up(const struct record_header *header, struct totals *by_code)
{
	WRITER_EACH (record_counts, counts, BLOCK_COUNTS) {
		struct totals *totals = &by_code[counts->category.code % FISCOPE_OP_LIMIT];

		if (counts->category.flags & CATEGORY_INNER)
			continue;
		totals->count += LOAD(counts->totals.count);
		totals->bytes += LOAD(counts->totals.bytes);
		totals->weight += LOAD(counts->pmu_weight);
		totals->weighted_sum += LOAD(counts->pmu_sum);
	}
	WRITER_EACH (record_octave, block, BLOCK_OCTAVE) {
		struct totals *totals = &by_code[block->category.code % FISCOPE_OP_LIMIT];

		if (*header->pmu || block->category.flags & CATEGORY_INNER ||
		    block->metric != METRIC_CALL)
			continue;
		totals->weighted_sum += LOAD(block->octave.weighted_sum);
		for (size_t i = 0; i < OCTAVE_BUCKETS; i++)
			totals->weight += LOAD(block->octave.weights[i]);
	}
}

static bool was_altered(void)
{
	WRITER_EACH (record_rule, rule, BLOCK_RULE)
		if (rule->alters && LOAD(rule->hits))
			return true;
	return false;
}

/* Returns false if no MPI call was timed. */
static bool print_mpi_share(const char *quoted_dir)
{
	const struct record_mpi_layer *layer = writer_find(block_key(BLOCK_MPI_LAYER, 0, 0));
	uint64_t now = fiscope_now(), end, span, inside;

	if (!layer || !layer->init_ended)
		return false;
	end = layer->finalize_began ? layer->finalize_began : now;
	span = max_u64(elapsed(layer->init_ended, end), 1);
	inside = layer->inside_ns + (layer->inside_since ? elapsed(layer->inside_since, end) : 0);
	say("rank 0 spent %" PRIu64 "%% of %s in MPI%s; for the whole job run: fiscope report %s",
	    (min_u64(inside, span) * 100 + span / 2) / span, format_ns(span).text,
	    was_altered() ? ", altered by flow rules" : "", quoted_dir);
	return true;
}

void summary_print(void)
{
	const struct record_header *header = writer_header();
	struct totals by_code[FISCOPE_OP_LIMIT] = { 0 }, sides[2] = { 0 };
	const char *dir = writer_saved_in();
	char quoted[1024];
	const char *who = header->rank < 0 ? "this process" : "rank 0";

	if (header->rank > 0 || LOAD(header->flags) & RECORD_FORKED || !dir)
		return;
	text_quote(quoted, sizeof(quoted), dir);
	if (print_mpi_share(quoted))
		return;
	add_up(header, by_code);
	for (unsigned int code = 0; code <= FISCOPE_OP_TRANSFER_MAX; code++) {
		struct totals *side = &sides[!!(fiscope_op_traits(code) & FISCOPE_RECV)];

		side->count += by_code[code].count;
		side->bytes += by_code[code].bytes;
	}
	if (sides[0].count || sides[1].count || header->rank < 0)
		say("%s posted %s transmits (%s) and %s receives in %s%s; for the whole job run: "
		    "fiscope report %s",
		    who, format_count(sides[0].count).text, format_bytes(sides[0].bytes).text,
		    format_count(sides[1].count).text,
		    format_ns(elapsed(header->started, fiscope_now())).text,
		    was_altered() ? ", altered by flow rules" : "", quoted);
	else
		say("rank 0 opened libfabric but sent nothing through it; to learn why run: "
		    "fiscope report %s",
		    quoted);
}

#define LOG_TABLE(hooked, ...)                                                                   \
	fiscope_libfabric()->log(hooked, FI_LOG_TRACE, FI_LOG_CORE, "ofi_perfset_log", __LINE__, \
				 __VA_ARGS__)

/* The table has the layout of that of libfabric's own perf hook, for the scripts that parse it. */
void summary_log_table(const struct fi_provider *hooked)
{
	const struct record_header *header = writer_header();
	struct totals by_code[FISCOPE_OP_LIMIT] = { 0 };

	if (!fiscope_libfabric()->log_enabled(hooked, FI_LOG_TRACE, FI_LOG_CORE))
		return;
	add_up(header, by_code);
	LOG_TABLE(hooked, "\n");
	LOG_TABLE(hooked, "\tPERF: %s\n",
		  !*header->pmu			     ? "nanoseconds" :
		  !strcmp(header->pmu, "cpu_cycles") ? "CPU cycles" :
						       "CPU instr");
	LOG_TABLE(hooked, "\t%-20s%-10s%s\n", "Name", "Avg", "Events");
	for (unsigned int code = 0; code < FISCOPE_OP_LIMIT; code++) {
		const struct totals *totals = &by_code[code];

		if (totals->count &&
		    (fiscope_op_is_transfer(code) || fiscope_op_traits(code) & FISCOPE_POLL))
			LOG_TABLE(hooked, "\tperf_%-14s %-9g %" PRIu64 "\n",
				  fiscope_op_name(code) + strlen("fi_"),
				  totals->weight ?
					  (double)totals->weighted_sum / (double)totals->weight :
					  0,
				  totals->count);
	}
}

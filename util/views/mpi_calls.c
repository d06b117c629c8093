/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The sites added up by MPI function. */

#include <stdlib.h>

#include "util/analysis/shares.h"
#include "util/views/profile.h"
#include "util/views/tables.h"

struct call_sum {
	const char *call;
	uint64_t ns;
	struct call_totals calls;
};

static int longest_first(const void *left, const void *right)
{
	const struct call_sum *a = *(struct call_sum *const *)left;
	const struct call_sum *b = *(struct call_sum *const *)right;

	return a->ns != b->ns ? compare_u64(b->ns, a->ns) : strcmp(a->call, b->call);
}

static const struct column columns[] = {
	COLUMN("call", "call", UNIT_TEXT),
	COLUMN("share", "share", UNIT_SHARE),
	COLUMN("ns", "time", UNIT_NS),
	COLUMN("count", "calls", UNIT_COUNT),
	COLUMN("bytes", NULL, UNIT_BYTES),
	COLUMN("sent_bytes", "sent", UNIT_BYTES, .dash = true),
	COLUMN("received_bytes", "received", UNIT_BYTES, .dash = true),
};

static void add_calls(struct rows *rows, const void *report)
{
	const struct shares *shares = job_of(report)->shares;
	struct map by_name = { 0 };
	struct call_sum **sums;
	size_t count;

	for (size_t i = 0; i < shares->site_count; i++) {
		const struct site_times *site = &shares->sites[i];
		struct call_sum *sum;

		if (!site->site || !site->has_calls)
			continue;
		sum = map_intern(&by_name, hash_text(site->site->call), sizeof(*sum));
		sum->call = site->site->call;
		sum->ns += site->times.whole;
		call_totals_add(&sum->calls, &site->calls);
	}
	sums = (struct call_sum **)map_sorted(&by_name, &count, longest_first);
	for (size_t i = 0; i < count; i++)
		ROW(rows, as_text(sums[i]->call), as_share(sums[i]->ns, shares->total.whole),
		    as_uint(sums[i]->ns), as_uint(sums[i]->calls.count),
		    as_uint(sums[i]->calls.bytes), as_uint(sums[i]->calls.sent_bytes),
		    as_uint(sums[i]->calls.received_bytes));
	free(sums);
	map_free_values(&by_name);
}

static const struct family families[] = {
	{ "mpi_calls_total", "count", "call", "Calls of each MPI function." },
	{ "mpi_seconds_total", "ns", "call", "The time of all ranks in it." },
	{ "mpi_bytes_total", "bytes", "call", "The bytes that it sent, or else received." },
};

const struct table mpi_calls_table = {
	.name = "mpi_calls",
	.title = "MPI calls",
	COLUMNS(columns),
	.rows = add_calls,
	FAMILIES(families),
};

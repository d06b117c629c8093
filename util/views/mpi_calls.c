/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This table adds up the sites by MPI function. */

#include <stdlib.h>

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

#define CALL_COLUMNS(COLUMN)                                                                       \
	COLUMN(call, "call", UNIT_TEXT | KEY, row->call)                                           \
	COLUMN(share, "share", UNIT_SHARE, as_share(row->ns, job_of(source)->shares->total.whole)) \
	COLUMN(ns, "time", UNIT_NS | TOTAL, row->ns)                                               \
	COLUMN(count, "calls", UNIT_COUNT | TOTAL, row->calls.count)                               \
	COLUMN(bytes, NULL, UNIT_BYTES | TOTAL, row->calls.bytes)                                  \
	COLUMN(sent_bytes, "sent", UNIT_BYTES | TOTAL | DASH, row->calls.sent_bytes)               \
	COLUMN(received_bytes, "received", UNIT_BYTES | TOTAL | DASH, row->calls.received_bytes)
DEFINE_COLUMNS(call_columns, struct call_sum, CALL_COLUMNS);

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
		rows_add(rows, sums[i]);
	free(sums);
	map_free_values(&by_name);
}

const struct table mpi_calls_table = {
	.name = "mpi_calls",
	.title = "MPI calls",
	.columns = &call_columns,
	.rows = add_calls,
	.metrics = METRICS(
		METRIC("mpi_calls_total", "count", "Calls of each MPI function."),
		METRIC("mpi_seconds_total", "ns", "The time of all ranks in each MPI function."),
		METRIC("mpi_bytes_total", "bytes", "The bytes that it sent, or else received.")),
};

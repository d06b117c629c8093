/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/views/tables.h"

struct value as_rank(int rank)
{
	return known_if(rank != NO_RANK, as_int(rank));
}

struct value as_address(const struct peer *peer)
{
	return known_if(*peer->address.text, as_text(peer->address.text));
}

struct value as_quantile(const struct histogram *histogram, double share)
{
	if (!histogram)
		return as_null();
	return as_uint(share < 1 ? histogram_quantile(histogram, share) : histogram->max);
}

struct value as_received(unsigned int code, const struct record_totals *tally, bool lengths_unknown)
{
	if (!is_receive(code))
		return as_absent();
	return lengths_unknown ? shown_as("unknown", as_null()) : as_uint(tally->received);
}

struct value as_moved(unsigned int code, const struct record_totals *tally, bool lengths_unknown)
{
	return is_receive(code) ? as_received(code, tally, lengths_unknown) : as_uint(tally->bytes);
}

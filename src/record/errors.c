/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/record/errors.h"

#include <errno.h>
#include <string.h>

#include "src/base/map.h"
#include "src/record/reader.h"

/*
 * Subtracts empty probes and cancelled receives from the errors in each record_counts. Their
 * record_error blocks stay, so that a reader can still count them.
 */
static int uncount_successes(struct record_header *header)
{
	struct map successes = { 0 }; /* This maps a category_key() to a count. */
	int failed = 0;

	RECORD_EACH (record_error, error, header, BLOCK_ERROR) {
		uint64_t key = category_key(error->category);

		if (error_is_success(error) && !failed)
			failed = map_put(
				&successes, key,
				(void *)((uintptr_t)map_get(&successes, key) + error->count));
	}
	if (!successes.table)
		return failed;
	RECORD_EACH (record_counts, counts, header, BLOCK_COUNTS) {
		uint64_t key = category_key(counts->category);
		uintptr_t left = (uintptr_t)map_get(&successes, key);
		uint64_t here = min_u64(left, counts->errors);

		((struct record_counts *)counts)->errors -= here;
		/* Changing the value of a key cannot fail. */
		(void)map_put(&successes, key, (void *)(left - here));
	}
	map_free(&successes);
	return failed;
}

static bool breaks_a_connection(int error)
{
	return error == ECONNRESET || error == ECONNREFUSED || error == ECONNABORTED ||
	       error == EPIPE || error == ENOTCONN || error == ETIMEDOUT || error == EHOSTUNREACH ||
	       error == ENETUNREACH || error == ENETDOWN;
}

/* The tcp provider sets prov_errno to the thread's latest errno, whatever went wrong. */
static bool has_stale_message(const struct record_error *block)
{
	if (block->provider_error == block->error ||
	    strcmp(block->message, strerror(block->provider_error)) != 0)
		return false;
	return block->error == FI_ETRUNC || error_is_routine(block) ||
	       !breaks_a_connection(block->provider_error);
}

int record_correct_errors(struct record_header *header)
{
	RECORD_EACH (record_error, error, header, BLOCK_ERROR)
		if (has_stale_message(error))
			*((struct record_error *)error)->message = '\0';
	return uncount_successes(header);
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/corrections.h"

#include <errno.h>
#include <string.h>

static uint64_t key_of(struct category category)
{
	uint64_t key;

	_Static_assert(sizeof(key) == sizeof(category), "a category is one word");
	memcpy(&key, &category, sizeof(key));
	return key;
}

/* The error blocks of empty probes and cancelled receives stay, to count those. */
static void uncount_successes(struct record_header *header)
{
	struct map successes = { 0 };

	RECORD_EACH (record_error, error, header, BLOCK_ERROR)
		if (error_is_success(error))
			*(uint64_t *)map_intern(&successes, key_of(error->category),
						sizeof(uint64_t)) += error->count;
	RECORD_EACH (record_counts, counts, header, BLOCK_COUNTS) {
		uint64_t *left = map_get(&successes, key_of(counts->category));
		uint64_t here = left ? min_u64(*left, counts->errors) : 0;

		if (!here)
			continue;
		((struct record_counts *)counts)->errors -= here;
		*left -= here;
	}
	map_free_values(&successes);
}

static bool breaks_a_connection(int error)
{
	return error == ECONNRESET || error == ECONNREFUSED || error == ECONNABORTED ||
	       error == EPIPE || error == ENOTCONN || error == ETIMEDOUT || error == EHOSTUNREACH ||
	       error == ENETUNREACH || error == ENETDOWN;
}

/* tcp gives the errno of the thread's last system call as its own code, whatever went wrong. */
static bool has_stale_message(const struct record_error *block)
{
	if (block->provider_error == block->error ||
	    strcmp(block->message, strerror(block->provider_error)) != 0)
		return false;
	return block->error == FI_ETRUNC || error_is_routine(block) ||
	       !breaks_a_connection(block->provider_error);
}

void record_correct(struct record *record)
{
	uncount_successes(record->header);
	RECORD_EACH (record_error, error, record->header, BLOCK_ERROR)
		if (has_stale_message(error))
			*((struct record_error *)error)->message = '\0';
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* For --detail, this keeps each rank's transfers by peer, operation and size class. */

#include <string.h>

#include "util/model/peers.h"

static struct link_detail *add(struct job *job, size_t process, struct category category)
{
	struct link_detail *detail;

	if (!is_own_transfer(category) ||
	    !job_admits_category(job, &job->processes[process], category))
		return NULL;
	detail = PUSH(job->peers->details, job->peers->detail_count);
	detail->from = job->processes[process].rank;
	detail->to = *peer_of(&job->processes[process], category.peer);
	detail->code = category.code;
	detail->size_class = category.size_class;
	return detail;
}

void link_details_merge(struct job *job, const struct record *record, size_t process)
{
	struct link_detail *detail;

	RECORD_EACH (record_counts, counts, record->header, BLOCK_COUNTS) {
		if (!counts_are_used(counts) || !(detail = add(job, process, counts->category)))
			continue;
		detail->totals = counts->totals;
		detail->eagain = counts->eagain;
		detail->errors = counts->errors;
		detail->lengths_unknown = counts->lengths_unknown;
		detail->latency_weight = counts->latency_weight;
		detail->latency_sum = counts->latency_sum;
	}
	RECORD_EACH (record_error, error, record->header, BLOCK_ERROR) {
		if (!error->error || error_is_success(error) ||
		    !(detail = add(job, process, error->category)))
			continue;
		detail->error = error->error;
		detail->errors = error->count;
	}
}

static int by_category(const struct link_detail *a, const struct link_detail *b)
{
	int order = compare_u64(rank_pair(a->from, a->to.rank), rank_pair(b->from, b->to.rank));

	if (!order && a->to.rank == NO_RANK)
		order = strcmp(a->to.address.text, b->to.address.text);
	return order ? order : (a->code << 8 | a->size_class) - (b->code << 8 | b->size_class);
}

static int by_category_and_error(const void *left, const void *right)
{
	const struct link_detail *a = left, *b = right;
	int order = by_category(a, b);

	return order ? order : a->error - b->error;
}

static void fold(void *into, const void *from)
{
	struct link_detail *sum = into;
	const struct link_detail *detail = from;

	record_totals_add(&sum->totals, &detail->totals);
	sum->eagain += detail->eagain;
	sum->errors += detail->errors;
	sum->lengths_unknown |= detail->lengths_unknown;
	sum->latency_weight += detail->latency_weight;
	sum->latency_sum += detail->latency_sum;
}

void link_details_finish(struct peers *peers)
{
	peers->detail_count = coalesce(peers->details, peers->detail_count,
				       sizeof(struct link_detail), by_category_and_error, fold);
}

size_t link_detail_errors(const struct peers *peers, size_t index)
{
	size_t next = index + 1;

	while (next < peers->detail_count &&
	       !by_category(&peers->details[index], &peers->details[next]))
		next++;
	return next - index - 1;
}

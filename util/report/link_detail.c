/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Each rank's transfers by peer, operation and size class. */

#include <string.h>

#include "util/report/peers.h"
#include "util/report/phrases.h"
#include "util/table.h"

/* The entry with no error holds the counts. One follows it for each error code. */
struct link_detail {
	int from;
	struct peer to;
	uint8_t code;
	uint8_t size_class;
	bool lengths_unknown;
	int error;
	struct fiscope_tally tally;
	uint64_t eagain;
	uint64_t errors;
	uint64_t latency_weight;
	uint64_t latency_sum;
};

static struct link_detail *add(struct job *job, size_t process, struct subject subject)
{
	struct link_detail *detail;

	if (!is_own_transfer(subject) || !job_admits(job, process, subject))
		return NULL;
	detail = PUSH(job->peers->details, job->peers->detail_count);
	detail->from = job->processes[process].rank;
	detail->to = *job_peer(job, subject.peer);
	detail->code = subject.code;
	detail->size_class = subject.size_class;
	return detail;
}

void link_details_merge(struct job *job, const struct record *record, size_t process)
{
	struct link_detail *detail;

	RECORD_EACH (record_cell, cell, record->header, BLOCK_CELL) {
		if (!cell_is_used(cell) || !(detail = add(job, process, cell->subject)))
			continue;
		detail->tally = cell->tally;
		detail->eagain = cell->eagain;
		detail->errors = cell->errors;
		detail->lengths_unknown = cell->lengths_unknown;
		detail->latency_weight = cell->latency_weight;
		detail->latency_sum = cell->latency_sum;
	}
	RECORD_EACH (record_error, error, record->header, BLOCK_ERROR) {
		if (!error->error || !(detail = add(job, process, error->subject)))
			continue;
		detail->error = error->error;
		detail->errors = error->count;
	}
}

static int by_subject(const struct link_detail *a, const struct link_detail *b)
{
	int order = compare_u64(rank_pair(a->from, a->to.rank), rank_pair(b->from, b->to.rank));

	if (!order && a->to.rank == NO_RANK)
		order = strcmp(a->to.address.text, b->to.address.text);
	return order ? order : (a->code << 8 | a->size_class) - (b->code << 8 | b->size_class);
}

static int by_subject_and_error(const void *left, const void *right)
{
	const struct link_detail *a = left, *b = right;
	int order = by_subject(a, b);

	return order ? order : a->error - b->error;
}

static void fold(void *into, const void *from)
{
	struct link_detail *sum = into;
	const struct link_detail *detail = from;

	tally_add(&sum->tally, &detail->tally);
	sum->eagain += detail->eagain;
	sum->errors += detail->errors;
	sum->lengths_unknown |= detail->lengths_unknown;
	sum->latency_weight += detail->latency_weight;
	sum->latency_sum += detail->latency_sum;
}

void link_details_finish(struct peers *peers)
{
	peers->detail_count = coalesce(peers->details, peers->detail_count,
				       sizeof(struct link_detail), by_subject_and_error, fold);
}

/* How many entries after this one are its errors. */
static size_t error_kinds(const struct peers *peers, size_t index)
{
	size_t next = index + 1;

	while (next < peers->detail_count &&
	       !by_subject(&peers->details[index], &peers->details[next]))
		next++;
	return next - index - 1;
}

static uint64_t mean_of(const struct link_detail *detail)
{
	return detail->latency_weight ? detail->latency_sum / detail->latency_weight : 0;
}

static struct phrase phrase_errors(const struct link_detail *errors, size_t count)
{
	struct phrase phrase = { "" };

	for (size_t i = 0; i < count; i++)
		phrase_append(&phrase, "%s%s %s", i ? ", " : "",
			      words_of_count(errors[i].errors).text,
			      words_of_error(errors[i].error).text);
	return phrase;
}

void link_details_print_text(const struct peers *peers, FILE *out)
{
	struct table table = TABLE("rank", "<peer", "<operation", "size <=", "count", "bytes",
				   "EAGAIN", "mean completion", "<errors");

	for (size_t i = 0; i < peers->detail_count; i++) {
		const struct link_detail *detail = &peers->details[i];

		if (detail->error)
			continue;
		table_cell(&table, "%d", detail->from);
		table_text(&table, phrase_peer(&detail->to).text);
		table_text(&table, fiscope_op_name(detail->code));
		table_text(&table, words_of_bytes(size_class_limit(detail->size_class)).text);
		table_text(&table, words_of_count(detail->tally.count).text);
		table_text(
			&table,
			words_of_moved(detail->code, &detail->tally, detail->lengths_unknown).text);
		table_text(&table, words_or_dash(detail->eagain, words_of_count).text);
		table_text(&table, words_or_dash(mean_of(detail), words_of_ns).text);
		table_text(&table, phrase_errors(detail + 1, error_kinds(peers, i)).text);
	}
	table_print(&table, "Transfers by peer", out);
}

static void json_detail(struct json *json, const struct link_detail *detail, size_t kinds)
{
	json_open_object(json, NULL);
	json_int(json, "rank", detail->from);
	json_peer(json, &detail->to);
	json_string(json, "op", fiscope_op_name(detail->code));
	json_uint(json, "max_len", size_class_limit(detail->size_class));
	json_uint(json, "count", detail->tally.count);
	json_uint(json, "bytes", detail->tally.bytes);
	json_uint(json, "completed", detail->tally.completed);
	json_received(json, detail->code, &detail->tally, detail->lengths_unknown);
	json_uint(json, "eagain", detail->eagain);
	json_uint(json, "errors", detail->errors);
	json_open_object(json, "errors_by_code");
	for (size_t i = 1; i <= kinds; i++)
		json_uint(json, words_of_error(detail[i].error).text, detail[i].errors);
	json_close_object(json);
	json_uint(json, "completion_mean_ns", mean_of(detail));
	json_close_object(json);
}

void link_details_print_json(const struct peers *peers, struct json *json)
{
	json_open_array(json, "links");
	for (size_t i = 0; i < peers->detail_count; i++)
		if (!peers->details[i].error)
			json_detail(json, &peers->details[i], error_kinds(peers, i));
	json_close_array(json);
}

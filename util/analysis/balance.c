/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/balance.h"

#include <stdlib.h>

#include "src/record/symptoms.h"
#include "util/analysis/unreceived_tags.h"

/* A receiver that has taken nothing for this long can be compared with its senders. */
#define SETTLED_NS NS_PER_S

static enum message_kind kind_of(unsigned int code)
{
	unsigned int traits = fiscope_op_traits(code);

	if (traits & FISCOPE_TAGGED)
		return MESSAGE_TAGGED;
	if (traits & (FISCOPE_SEND | FISCOPE_RECV))
		return MESSAGE_UNTAGGED;
	return traits & FISCOPE_WRITE && traits & FISCOPE_DATA ? MESSAGE_WRITE_WITH_DATA :
								 MESSAGE_KINDS;
}

static struct account *add_account(struct balance *balance, int from, int to,
				   enum message_kind kind)
{
	struct account *account = PUSH(balance->accounts, balance->account_count);

	*account = (struct account){ .from = from, .to = to, .kind = kind };
	return account;
}

/* NULL unless the category is of messages that a rank of this job can receive. */
static struct account *account_for(struct job *job, size_t process, struct category category)
{
	int self = job->processes[process].rank,
	    peer = peer_of(&job->processes[process], category.peer)->rank;
	enum message_kind kind = kind_of(category.code);

	if (!is_own_transfer(category) || kind == MESSAGE_KINDS)
		return NULL;
	if (is_receive(category.code))
		return add_account(job->balance, peer, self, kind);
	return peer == NO_RANK ? NULL : add_account(job->balance, self, peer, kind);
}

static void read_counts(struct job *job, const struct record_header *header, size_t process)
{
	RECORD_EACH (record_counts, counts, header, BLOCK_COUNTS) {
		struct account *account = account_for(job, process, counts->category);

		if (!account)
			continue;
		if (is_receive(counts->category.code)) {
			account->received = counts->tally.completed;
			account->bytes = -counts->tally.received;
			account->tag_sum = -counts->tally.tag_sum;
			account->sums_are_void = counts->lengths_unknown;
			job->balance->is_uncertain[process] |= counts->untracked > 0;
		} else {
			account->sent = elapsed(counts->abandoned, counts->tally.count);
			account->bytes = counts->tally.bytes;
			account->tag_sum = counts->tally.tag_sum;
			account->sums_are_void = counts->abandoned || counts->lengths_unknown;
		}
	}
}

/* A send that failed has sent nothing, and a receive that failed may have taken a message. */
static void read_corrections(struct job *job, const struct record_header *header, size_t process)
{
	struct account *account;

	RECORD_EACH (record_error, error, header, BLOCK_ERROR) {
		bool receives = is_receive(error->category.code);

		if (!error->in_completion ||
		    (receives && error_is_routine(error) && !error_is_arrival(error)) ||
		    !(account = account_for(job, process, error->category)))
			continue;
		account->sums_are_void = true;
		account->sent = receives ? 0 : -error->count;
		account->received = receives ? error->count : 0;
	}
	RECORD_EACH (record_probe, probe, header, BLOCK_PROBE) {
		if (probe->found && (account = account_for(job, process, probe->category))) {
			account->sums_are_void = true;
			account->received = -probe->found;
		}
	}
}

/* A completion that matched no transfer may have been of any kind of message. */
static void read_unmatched(struct balance *balance, const struct record_layer *layer, int rank)
{
	for (enum message_kind kind = 0; kind < MESSAGE_KINDS; kind++) {
		uint64_t count =
			layer->unmatched + (kind == MESSAGE_WRITE_WITH_DATA ? layer->remote : 0);
		struct account *account;

		if (!count)
			continue;
		account = add_account(balance, NO_RANK, rank, kind);
		account->received = count;
		account->sums_are_void = true;
	}
}

static bool is_settled(const struct record *record, const struct backlog *backlog)
{
	const struct record_header *header = record->header;
	uint64_t changed = backlog->last_post - header->wall_offset, received = 0, checked = 0;

	if (record->state == PROCESS_EXITED || record->state == PROCESS_KILLED)
		return true;
	RECORD_EACH (record_sent, point, header, BLOCK_SENT) {
		if (!checked || point->received != received)
			changed = point->time;
		received = point->received;
		checked = point->until;
	}
	/* A stopped process makes no checks, and receives nothing. */
	if (!checked || elapsed(header->heartbeat, record->now) >= SETTLED_NS)
		checked = record->now;
	return elapsed(changed, checked) >= SETTLED_NS;
}

static int by_receiver(const void *left, const void *right)
{
	const struct account *a = left, *b = right;

	if (a->to != b->to)
		return a->to < b->to ? -1 : 1;
	return a->kind != b->kind ? compare_u64(a->kind, b->kind) :
				    compare_u64((uint32_t)a->from, (uint32_t)b->from);
}

static void fold(void *into, const void *from)
{
	struct account *sum = into;
	const struct account *account = from;

	sum->sums_are_void |= account->sums_are_void;
	sum->sent += account->sent;
	sum->received += account->received;
	sum->bytes += account->bytes;
	sum->tag_sum += account->tag_sum;
}

static void coalesce_from(struct balance *balance, size_t first)
{
	if (balance->account_count > first)
		balance->account_count =
			first + coalesce(balance->accounts + first, balance->account_count - first,
					 sizeof(struct account), by_receiver, fold);
}

static void merge(struct job *job, const struct record *record, size_t process)
{
	const struct backlog *backlog = &job->processes[process].backlog;
	struct balance *balance = job->balance;
	size_t first = balance->account_count;

	*PUSH(balance->is_uncertain, balance->process_count) =
		record->header->flags & RECORD_FULL || backlog->has_silent_receives ||
		!is_settled(record, backlog);
	balance->lacks_tag_sums |= record->header->flags & RECORD_FROM_FORMAT1;
	read_counts(job, record->header, process);

	read_corrections(job, record->header, process);
	read_unmatched(balance, &record->header->layers[false], job->processes[process].rank);
	coalesce_from(balance, first);
}

static bool is_short(const struct account *account)
{
	return (int64_t)(account->sent - account->received) > 0;
}

/* total stands for count accounts: one sender's, or all that receives from any source blur. */
static void add_shortfall(struct job *job, const struct account *total,
			  const struct account *accounts, size_t count)
{
	struct shortfall *shortfall;

	if (!is_short(total))
		return;
	shortfall = PUSH(job->balance->shortfalls, job->balance->shortfall_count);
	*shortfall = (struct shortfall){
		.from = total->from,
		.to = total->to,
		.kind = total->kind,
		.count = total->sent - total->received,
		.bytes = total->bytes,
		.bytes_are_known = !total->sums_are_void && (int64_t)total->bytes >= 0,
	};
	if (total->kind == MESSAGE_TAGGED)
		unreceived_tags_find(job, shortfall, total, accounts, count);
}

/* The accounts are those of one receiver and kind. That for any source sorts last. */
static void settle(struct job *job, const struct account *accounts, size_t count)
{
	struct account total = accounts[count - 1];
	size_t senders = 0;

	if (total.from != NO_RANK || !total.received) {
		for (size_t i = 0; i < count; i++)
			add_shortfall(job, &accounts[i], &accounts[i], 1);
		return;
	}
	for (size_t i = 0; i < count - 1; i++) {
		if (!is_short(&accounts[i]))
			continue;
		fold(&total, &accounts[i]);
		total.from = senders++ ? NO_RANK : accounts[i].from;
	}
	add_shortfall(job, &total, accounts, count - 1);
}

static const struct account *account_between(const struct balance *balance, int from, int to,
					     enum message_kind kind)
{
	struct account wanted = { .from = from, .to = to, .kind = kind };

	return balance->account_count ? bsearch(&wanted, balance->accounts, balance->account_count,
						sizeof(wanted), by_receiver) :
					NULL;
}

static bool can_settle(const struct job *job, const struct account *account)
{
	const struct process *receiver = job_process_of(job, account->to);
	const struct account *untagged =
		account_between(job->balance, NO_RANK, account->to, MESSAGE_UNTAGGED);

	/* With FI_RX_CQ_DATA a write with data takes a receive, and cannot be told from a send. */
	if (account->kind == MESSAGE_WRITE_WITH_DATA && untagged && untagged->received)
		return false;
	return receiver && !job->balance->is_uncertain[receiver - job->processes];
}

static void finish(struct job *job)
{
	struct balance *balance = job->balance;

	coalesce_from(balance, 0);
	for (size_t first = 0, end = 0; first < balance->account_count; first = end) {
		const struct account *account = &balance->accounts[first];

		while (end < balance->account_count && balance->accounts[end].to == account->to &&
		       balance->accounts[end].kind == account->kind)
			end++;
		if (can_settle(job, account))
			settle(job, account, end - first);
	}
}

static size_t first_not_below(const struct balance *balance, int64_t to)
{
	size_t low = 0, high = balance->shortfall_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (balance->shortfalls[middle].to < to)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct shortfall *shortfalls_of(const struct balance *balance, int to, size_t *count)
{
	size_t first = first_not_below(balance, to);

	*count = first_not_below(balance, (int64_t)to + 1) - first;
	return *count ? &balance->shortfalls[first] : NULL;
}

static void free_balance(struct job *job)
{
	struct balance *balance = job->balance;

	for (size_t i = 0; i < balance->shortfall_count; i++)
		free(balance->shortfalls[i].tags);
	free(balance->shortfalls);
	free(balance->accounts);
	free(balance->is_uncertain);
}

const struct part balance_part = {
	.size = sizeof(struct balance),
	.merge = merge,
	.finish = finish,
	.free = free_balance,
};

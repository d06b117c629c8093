/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/balance.h"

#include <stdlib.h>

#include "util/analysis/checksums.h"
#include "util/command/pipeline.h"

/* balance.h defines an account and a shortfall. */

/* Records are read at different times, so a receiver must have been quiet for this long. */
#define SETTLED_NS NS_PER_S
/* A job with more accounts than this keeps checksums, and then only the accounts that differ. */
#define MAX_ACCOUNTS (1 << 17)
/*
 * Only a busy job, whose records were read at different times, has this many unbalanced accounts.
 */
#define MAX_DIFFERING_ACCOUNTS (1 << 22)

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

static struct account *add_account(struct job *job, const struct process *process, int from, int to)
{
	struct account *account = PUSH(job->balance->accounts, job->balance->account_count);

	*account = (struct account){ .process = process, .from = from, .to = to };
	return account;
}

/* Returns NULL unless the category is of libfabric's messages to a rank of this job. */
static struct account *add_fabric_account(struct job *job, const struct process *process,
					  struct category category)
{
	int self = process->rank, peer = peer_of(process, category.peer)->rank;
	bool receives = is_receive(category.code);
	struct account *account;

	if (!is_own_transfer(category) || kind_of(category.code) == MESSAGE_KINDS ||
	    (!receives && peer == NO_RANK))
		return NULL;
	account = add_account(job, process, receives ? peer : self, receives ? self : peer);
	account->kind = kind_of(category.code);
	return account;
}

static void read_counts(struct job *job, const struct record *record, struct process *process)
{
	RECORD_EACH (record_counts, counts, record->header, BLOCK_COUNTS) {
		struct account *account = add_fabric_account(job, process, counts->category);

		if (account && is_receive(counts->category.code)) {
			account->received = counts->totals.completed;
			account->bytes = -counts->totals.received;
			account->tag_sum = -counts->totals.tag_sum;
			account->sums_are_void = counts->lengths_unknown;
			process->has_uncounted_receives |= counts->untracked > 0;
		} else if (account) {
			account->sent = elapsed(counts->abandoned, counts->totals.count);
			account->bytes = counts->totals.bytes;
			account->tag_sum = counts->totals.tag_sum;
			account->sums_are_void = counts->abandoned || counts->lengths_unknown;
		}
	}
}

static void correct(struct account *account, uint64_t sent, uint64_t received)
{
	if (!account)
		return;
	account->sent = sent;
	account->received = received;
	account->sums_are_void = true;
}

/*
 * A send that failed has sent nothing, and a receive that failed may have taken a message. A probe
 * takes none. A completion that matched no transfer may have been of any kind of message.
 */
static void read_corrections(struct job *job, const struct record *record,
			     const struct process *process)
{
	const struct record_layer *layer = &record->header->layers[false];

	RECORD_EACH (record_error, error, record->header, BLOCK_ERROR) {
		bool receives = is_receive(error->category.code);

		if (error->in_completion &&
		    (!receives || !error_is_routine(error) || error_is_arrival(error)))
			correct(add_fabric_account(job, process, error->category),
				receives ? 0 : -error->count, receives ? error->count : 0);
	}
	RECORD_EACH (record_probe, probe, record->header, BLOCK_PROBE)
		if (probe->found)
			correct(add_fabric_account(job, process, probe->category), 0,
				-probe->found);
	for (enum message_kind kind = 0; kind < MESSAGE_KINDS; kind++) {
		uint64_t remote = kind == MESSAGE_WRITE_WITH_DATA ? layer->remote : 0;
		struct account *account;

		if (!layer->unmatched && !remote)
			continue;
		account = add_account(job, process, NO_RANK, process->rank);
		account->kind = kind;
		correct(account, 0, layer->unmatched + remote);
	}
}

static uint64_t tag_key(const struct communicator *comm, int32_t tag)
{
	return hash_u64((uintptr_t)comm) + (uint64_t)tag;
}

bool was_ever_received(const struct job *job, const struct communicator *comm, int32_t tag)
{
	return map_get(&job->balance->received_tags, tag_key(comm, tag));
}

static void read_channel(struct job *job, const struct record_mpi_channel *channel,
			 const struct process *process)
{
	const struct communicator *comm = communicator_of(process, channel->comm);
	struct account *account;

	if (!comm || channel->peer < 0 || channel->tag == TAG_ONE_SIDED)
		return;
	if (channel->sent) {
		account = add_account(job, process, process->rank, channel->peer);
		account->comm = comm;
		account->tag = channel->tag;
		account->sent = channel->sent;
		account->tag_sum = channel->sent_tag_sum;
		account->last_tag = channel->last_send_tag;
		account->last_bytes = channel->last_send_bytes;
		account->last_stack = site_stack_of(process, channel->last_send_site);
	}
	if (channel->received) {
		account = add_account(job, process, channel->peer, process->rank);
		account->comm = comm;
		account->tag = channel->tag;
		account->received = channel->received;
		account->tag_sum = -channel->received_tag_sum;
		must_put(&job->balance->received_tags, tag_key(comm, channel->tag), comm);
		must_put(&job->balance->received_tags, tag_key(comm, TAG_ANY), comm);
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

static void read_accounts(struct job *job, const struct record *record, struct process *process)
{
	read_counts(job, record, process);
	read_corrections(job, record, process);
	RECORD_EACH (record_mpi_channel, channel, record->header, BLOCK_MPI_CHANNEL)
		read_channel(job, channel, process);
}

static void merge(struct job *job, const struct record *record, size_t index)
{
	struct process *process = &job->processes[index];
	struct balance *balance = job->balance;

	process->has_uncounted_receives = process->flags & RECORD_FULL ||
					  process->backlog.has_silent_receives ||
					  !is_settled(record, &process->backlog);
	balance->lacks_tag_sums |= process->flags & RECORD_FROM_FORMAT1;
	read_accounts(job, record, process);
	if (!balance->checksums && balance->account_count > MAX_ACCOUNTS)
		balance->checksums = checksums_create(job->book.count);
	while (balance->checksums && balance->account_count)
		checksums_add(balance->checksums, &balance->accounts[--balance->account_count]);
}

/*
 * A group is the accounts of one pair of ranks on one MPI communicator, or in libfabric those of
 * one receiver and one message_kind.
 */
static int by_group(const struct account *a, const struct account *b)
{
	if (a->to != b->to)
		return a->to < b->to ? -1 : 1;
	if (a->comm != b->comm)
		return compare_communicators(a->comm, b->comm);
	return a->comm ? a->from - b->from : compare_u64(a->kind, b->kind);
}

/* The group's wildcard account, that of TAG_OTHERS or of any source, comes first. */
static int by_account(const void *left, const void *right)
{
	const struct account *a = left, *b = right;
	int64_t within = a->comm ? (int64_t)a->tag - b->tag : (int64_t)a->from - b->from;

	return by_group(a, b) ? by_group(a, b) : (within > 0) - (within < 0);
}

static void add_up(void *into, const void *from)
{
	const struct account *account = from, before = *(struct account *)into;
	struct account *sum = into;

	if (account->sent)
		*sum = *account;
	sum->sums_are_void = before.sums_are_void || account->sums_are_void;
	sum->sent = before.sent + account->sent;
	sum->received = before.received + account->received;
	sum->bytes = before.bytes + account->bytes;
	sum->tag_sum = before.tag_sum + account->tag_sum;
}

static bool is_short(const struct account *account)
{
	return (int64_t)(account->sent - account->received) > 0;
}

static void add_shortfall(struct balance *balance, const struct account *total,
			  const struct account *parts, size_t count)
{
	if (is_short(total))
		*PUSH(balance->shortfalls, balance->shortfall_count) =
			(struct shortfall){ *total, total->sent - total->received, parts, count };
}

/* An account is exact, unless one side may have counted its messages in the wildcard account. */
static void settle_group(struct balance *balance, const struct account *accounts, size_t count)
{
	bool has_wildcard =
		accounts->comm ? accounts->tag == TAG_OTHERS : accounts->from == NO_RANK;
	struct account wildcard = has_wildcard ? *accounts : (struct account){ 0 }, rest = wildcard;
	size_t senders = 0;

	for (const struct account *own = accounts + has_wildcard; own < accounts + count; own++) {
		if (own->comm ?
			    (wildcard.sent && !own->sent) || (wildcard.received && !own->received) :
			    wildcard.received && is_short(own)) {
			add_up(&rest, own);
			senders += !own->comm;
		} else {
			add_shortfall(balance, own, own, 1);
		}
	}
	rest.from = senders > 1 ? NO_RANK : rest.from;
	add_shortfall(balance, &rest, accounts, count);
}

static bool can_compare(const struct job *job, const struct account *account)
{
	const struct process *receiver = job_latest_process_of(job, account->to);

	if (account->comm)
		return receiver && receiver->is_in_mpi_run && account->process->is_in_mpi_run &&
		       !account->comm->is_unbalanced;
	return receiver && !receiver->has_uncounted_receives;
}

struct second_reading {
	struct process copy;
	struct record record;
};

static void reopen(size_t index, void *state, void *arg)
{
	struct second_reading *reading = state;
	const struct job *job = arg;

	if (!checksums_want_rank(job->balance->checksums, job->processes[index].rank))
		return;
	/* keep_differing() may be changing the process, so only its constant path is copied. */
	reading->copy.path = job->processes[index].path;
	process_reopen(job, &reading->copy, &reading->record);
}

/* Leaves the account's receiver, or in MPI its whole communicator, out of the comparison. */
static void give_up(struct job *job, const struct account *account)
{
	struct process *receiver = (struct process *)job_latest_process_of(job, account->to);

	if (account->comm)
		((struct communicator *)account->comm)->is_unbalanced = true;
	else
		receiver->has_uncounted_receives = true;
}

static void keep_differing(size_t index, void *state, void *arg)
{
	struct second_reading *reading = state;
	struct job *job = arg;
	struct process *process = &job->processes[index];
	struct balance *balance = job->balance;
	size_t count = balance->account_count;

	if (!reading->record.header)
		return;
	process->peers = reading->copy.peers;
	read_accounts(job, &reading->record, process);
	for (size_t i = count; i < balance->account_count; i++) {
		const struct account *account = &balance->accounts[i];

		if (!checksums_want_account(balance->checksums, account) ||
		    !can_compare(job, account))
			continue;
		if (count < MAX_DIFFERING_ACCOUNTS)
			balance->accounts[count++] = *account;
		else
			give_up(job, account);
	}
	balance->account_count = count;
	process_close(process, &reading->record);
}

static void read_differing_accounts(struct job *job)
{
	static const struct pipeline_step steps[] = {
		{ .run = reopen }, { .run = keep_differing, .takes_turns = true }
	};

	checksums_finish(job->balance->checksums);
	pipeline_run(&(struct pipeline){ steps, ARRAY_SIZE(steps), sizeof(struct second_reading) },
		     job->process_count, job);
	checksums_free(job->balance->checksums);
	job->balance->checksums = NULL;
}

static void finish(struct job *job)
{
	struct account *accounts;
	int untagged_receiver = NO_RANK;
	size_t count = 0;

	if (job->balance->checksums)
		read_differing_accounts(job);
	accounts = job->balance->accounts;
	for (size_t i = 0; i < job->balance->account_count; i++)
		if (can_compare(job, &accounts[i]))
			accounts[count++] = accounts[i];
	count = coalesce(accounts, count, sizeof(*accounts), by_account, add_up);
	for (size_t first = 0, end = 0; first < count; first = end) {
		const struct account *group = &accounts[first];

		while (end < count && !by_group(group, &accounts[end]))
			end++;
		if (group->kind == MESSAGE_UNTAGGED && group->from == NO_RANK && group->received)
			untagged_receiver = group->to;
		/* With FI_RX_CQ_DATA a write with data takes a receive, just as a send does. */
		if (group->kind != MESSAGE_WRITE_WITH_DATA || group->to != untagged_receiver)
			settle_group(job->balance, group, end - first);
	}
}

static uint64_t receiver_of(const void *shortfall)
{
	return (uint64_t)((const struct shortfall *)shortfall)->total.to;
}

uint64_t unreceived_between(const struct job *job, int from, int to)
{
	const struct shortfall *all = job->balance->shortfalls;
	size_t count = job->balance->shortfall_count;
	uint64_t in_mpi = 0, in_libfabric = 0;

	for (size_t i = LOWER_BOUND(all, count, receiver_of, (uint64_t)to);
	     i < count && all[i].total.to == to; i++)
		if (all[i].total.from == from || all[i].total.from == NO_RANK)
			*(all[i].total.comm ? &in_mpi : &in_libfabric) += all[i].count;
	return in_mpi ? in_mpi : in_libfabric;
}

static void free_balance(struct job *job)
{
	free(job->balance->shortfalls);
	free(job->balance->accounts);
	map_free(&job->balance->received_tags);
}

const struct part balance_part = {
	.size = sizeof(struct balance),
	.merge = merge,
	.finish = finish,
	.free = free_balance,
};

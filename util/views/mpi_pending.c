/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These tables have MPI's open requests, and its messages that were sent and not received. */

#include "util/findings/cause.h"
#include "util/views/tables.h"

#define ROWS_SHOWN 10

static const char *state_of(const struct operation *request)
{
	if (request->is_inactive)
		return request->starts ? "inactive" : "never started";
	return request->waiter ? "awaited" : "open";
}

static struct value as_communicator(const struct envelope *envelope)
{
	return KNOWN_IF(envelope->comm, phrase_communicator(envelope->comm).text);
}

#define REQUEST_COLUMNS(COLUMN)                                                                    \
	COLUMN(rank, "rank", UNIT_PLAIN, row->process->rank)                                       \
	COLUMN(site, "made by", UNIT_TEXT, phrase_call(row->stack, row->call).text)                \
	COLUMN(peer, "peer", UNIT_PLAIN, as_rank(row->peer))                                       \
	COLUMN(tag, "tag", UNIT_PLAIN,                                                             \
	       KNOWN_IF(row->envelope.is_tagged && !row->envelope.ignore, (int)row->envelope.tag)) \
	COLUMN(communicator, "communicator", UNIT_TEXT, as_communicator(&row->envelope))           \
	COLUMN(age_ns, "age", UNIT_NS, elapsed(row->began, row->process->liveness.seen))           \
	COLUMN(state, "", UNIT_TEXT, state_of(row))
DEFINE_COLUMNS(request_columns, struct operation, REQUEST_COLUMNS);

static void add_requests(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	EACH_PROCESS (process, job)
		EACH_OPERATION (request, process)
			if (mpi_calls[request->call].traits &
				    (CALL_NONBLOCKING | CALL_PERSISTENT) &&
			    job_shows(job, process) &&
			    rank_set_admits(&job->options.filter.peers, request->peer))
				rows_add(rows, request);
}

const struct table requests_table = {
	.name = "mpi_requests",
	.title = "MPI requests that are open",
	.columns = &request_columns,
	.rows = add_requests,
	.most_rows = ROWS_SHOWN,
};

#define MESSAGE_COLUMNS(COLUMN)                                                                \
	COLUMN(from, "from", UNIT_PLAIN | KEY, row->envelope.from)                             \
	COLUMN(to, "to", UNIT_PLAIN | KEY, row->envelope.to)                                   \
	COLUMN(count, "messages", UNIT_COUNT, row->unmatched)                                  \
	COLUMN(tag, "tag", UNIT_PLAIN | KEY,                                                   \
	       KNOWN_IF(!row->envelope.ignore, (int)row->envelope.tag))                        \
	COLUMN(communicator, "communicator", UNIT_TEXT | KEY, as_communicator(&row->envelope)) \
	COLUMN(site, "last sent by", UNIT_TEXT,                                                \
	       KNOWN_IF(row->stack, phrase_call(row->stack, CALL_Send).text))
DEFINE_COLUMNS(message_columns, struct message, MESSAGE_COLUMNS);

/*
 * Returns whether the rank has ended or stopped calling MPI. Records are read one after another, so
 * an active receiver may have taken a message that seems unreceived.
 */
static bool has_settled(const struct job *job, int rank)
{
	const struct process *receiver = job_latest_process_of(job, rank);

	return receiver->state != PROCESS_RUNNING ||
	       elapsed(receiver->liveness.called_mpi, receiver->liveness.seen) >= STUCK_NS;
}

static void add_unreceived(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t i = 0; i < job->messages->count; i++) {
		const struct message *message = &job->messages->list[i];
		const struct envelope *envelope = &message->envelope;

		if (envelope->comm && message->unmatched && has_settled(job, envelope->to) &&
		    filter_admits_pair(&job->options.filter, envelope->from, envelope->to))
			rows_add(rows, message);
	}
}

const struct table mpi_unreceived_table = {
	.name = "mpi_unreceived",
	.title = "MPI messages sent and not received",
	.columns = &message_columns,
	.rows = add_unreceived,
	.most_rows = ROWS_SHOWN,
};

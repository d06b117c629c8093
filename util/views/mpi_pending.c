/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* MPI's open requests, and its messages that were sent and not received. */

#include "util/findings/cause.h"
#include "util/views/tables.h"

#define ROWS_SHOWN 10

static const struct column request_columns[] = {
	COLUMN("rank", "rank", UNIT_PLAIN),
	COLUMN("site", "made by", UNIT_TEXT),
	COLUMN("peer", "peer", UNIT_PLAIN),
	COLUMN("tag", "tag", UNIT_PLAIN),
	COLUMN("communicator", "communicator", UNIT_TEXT),
	COLUMN("age_ns", "age", UNIT_NS),
	COLUMN("state", "", UNIT_TEXT),
};

static const char *state_of(const struct operation *request)
{
	if (request->is_inactive)
		return request->starts ? "inactive" : "never started";
	return request->waiter ? "awaited" : "open";
}

static void add_requests(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t place = 0; place < job->process_count; place++) {
		size_t i = place;

		EACH_OPERATION (request, job, i) {
			const struct envelope *envelope = &request->envelope;

			if (mpi_calls[request->call].traits &
				    (CALL_NONBLOCKING | CALL_PERSISTENT) &&
			    job_shows(job, &job->processes[i]) &&
			    rank_set_admits(&job->options.filter.peers, request->peer))
				ROW(rows, as_int(job->processes[i].rank),
				    as_text(phrase_call(request->stack, request->call).text),
				    as_rank(request->peer),
				    known_if(envelope->is_tagged && !envelope->ignore,
					     as_int((int)envelope->tag)),
				    as_text(envelope->comm ?
						    phrase_communicator(envelope->comm).text :
						    NULL),
				    as_uint(elapsed(request->began,
						    job->processes[i].liveness.seen)),
				    as_text(state_of(request)));
		}
	}
}

const struct table requests_table = {
	.name = "mpi_requests",
	.title = "MPI requests that are open",
	COLUMNS(request_columns),
	.rows = add_requests,
	.most_rows = ROWS_SHOWN,
};

static const struct column unreceived_columns[] = {
	COLUMN("from", "from", UNIT_PLAIN),
	COLUMN("to", "to", UNIT_PLAIN),
	COLUMN("count", "messages", UNIT_COUNT),
	COLUMN("tag", "tag", UNIT_PLAIN),
	COLUMN("communicator", "communicator", UNIT_TEXT),
	COLUMN("site", "last sent by", UNIT_TEXT),
};

/* A receiver that is still at work may have taken the message by the time that its sender is read. */
static bool has_settled(const struct job *job, int rank)
{
	size_t receiver = index_of(job, job_latest_process_of(job, rank));
	const struct liveness *liveness = &job->processes[receiver].liveness;

	return job->processes[receiver].state != PROCESS_RUNNING ||
	       elapsed(liveness->called_mpi, liveness->seen) >= STUCK_NS;
}

static void add_unreceived(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);

	for (size_t i = 0; i < job->messages->count; i++) {
		const struct message *message = &job->messages->list[i];
		const struct envelope *envelope = &message->envelope;

		if (envelope->comm && message->unmatched && has_settled(job, envelope->to) &&
		    filter_admits_pair(&job->options.filter, envelope->from, envelope->to))
			ROW(rows, as_int(envelope->from), as_int(envelope->to),
			    as_uint(message->unmatched),
			    known_if(!envelope->ignore, as_int((int)envelope->tag)),
			    as_text(phrase_communicator(envelope->comm).text),
			    as_text(message->stack ? phrase_call(message->stack, CALL_Send).text :
						     NULL));
	}
}

const struct table mpi_unreceived_table = {
	.name = "mpi_unreceived",
	.title = "MPI messages sent and not received",
	COLUMNS(unreceived_columns),
	.rows = add_unreceived,
	.most_rows = ROWS_SHOWN,
};

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/requests.h"

#include <stdlib.h>

#include "src/job/settings.h"

struct requests requests;

bool requests_grow(void)
{
	static uint64_t made, max;
	struct request *request;

	max = max ? max : setting_value(SETTING_SCOPE_INFLIGHT);
	if (made == max) {
		layer_set_flag(LAYER_INCOMPLETE);
		return false;
	}
	request = layer_allocate(sizeof(*request));
	if (request)
		request->record = layer_append(BLOCK_MPI_REQUEST, &(struct record_mpi_request){ 0 },
					       sizeof(struct record_mpi_request));
	if (!request || !request->record) {
		free(request);
		return false;
	}
	made++;
	requests.free_list = request;
	return true;
}

static bool is_being_waited_for(const struct request *request)
{
	const struct mpi_thread *waiter = request->waiter;

	return waiter && waiter->frame && waiter->op->began == request->record->awaited;
}

static bool may_share_handle(unsigned int kind, unsigned int traits)
{
	return !(traits & CALL_PERSISTENT) && !receives_message(kind, traits);
}

uint32_t request_displace(struct request *old, const struct record_mpi_op *op)
{
	const struct mpi_call_info *info = &mpi_calls[op->call];
	bool is_shared = may_share_handle(old->kind, old->traits) &&
			 may_share_handle(info->kind, info->traits);
	uint32_t holders = is_shared ? old->holders : 0;

	/* Another thread's wait has freed the handle, and has yet to return. */
	if (is_being_waited_for(old)) {
		table_remove(&requests.by_handle, &old->node);
		return 0;
	}
	if (old->record->state != REQUEST_INACTIVE)
		request_count_transfer(old, NULL, op->ended);
	old->holders = 1;
	request_free(old);
	return holders;
}

bool request_was_cancelled(const struct request *request, const void *status)
{
	if (status && !query_was_cancelled(status))
		return false;
	if (!status && request->comm)
		comm_set_flag(request->comm, COMM_UNBALANCED, true);
	if (status && request->to) {
		channel_uncount_send(request->to, request->record->op.send_tag);
		request->to->sent_bytes -= request->sent;
	}
	return true;
}

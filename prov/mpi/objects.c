/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls that name a communicator or window, and those that change what a datatype's handle means. */

#include "prov/mpi/handlers.h"
#include "src/text/text.h"

void name_end(struct call *call)
{
	if (!call->result && call->comm)
		TEXT_COPY(call->comm->record->name, call_pointer(call, ARG_NAME));
}

void datatype_begin(struct call *call)
{
	const void *handle = call_pointer(call, ARG_DATATYPE);

	if (handle && call->function->code == CALL_Type_free)
		datatypes_forget(abi_handle_at(handle, 0));
}

/* A derived datatype is sized now, so that a call that hangs with it has its bytes. */
void datatype_end(struct call *call)
{
	uintptr_t handle;

	if (call->result || call->function->code == CALL_Type_free)
		return;
	handle = abi_handle_at(call_pointer(call, ARG_DATATYPE), 0);
	datatypes_forget(handle);
	datatypes_learn(handle, true);
}

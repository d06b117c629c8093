/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file records calls that name an object or change a datatype, and calls that are only timed.
 */

#include "prov/mpi/wrapper.h"
#include "src/text/text.h"

static void name_end(struct call *call)
{
	if (!call->error && call->comm)
		TEXT_COPY(call->comm->record->name, call_pointer(call, ARG_NAME));
}

static void datatype_begin(struct call *call)
{
	const void *handle = call_pointer(call, ARG_DATATYPE);

	if (handle && call->code == CALL_Type_free)
		datatypes_forget(abi_handle_at(handle, 0));
}

/* A derived datatype is sized now, so that a call that hangs with it has its size in the record. */
static void datatype_end(struct call *call)
{
	uintptr_t handle;

	if (call->error || call->code == CALL_Type_free)
		return;
	handle = abi_handle_at(call_pointer(call, ARG_DATATYPE), 0);
	datatypes_forget(handle);
	datatypes_learn(handle, true);
}

#define HANDLERS_OF_NAME nothing, name_end
#define HANDLERS_OF_DATATYPE datatype_begin, datatype_end
#define HANDLERS_OF_OTHER nothing, nothing
#include "prov/mpi/wrappers.def"

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * MPICH returns MPI_SUCCESS from a failed call once the job's own error handler has run. The call's
 * arguments and outputs are then invalid, so such handlers are wrapped in relays that note the
 * error.
 */

#include "prov/mpi/wrapper.h"

#define RELAYS(row) \
	row(0) row(1) row(2) row(3) row(4) row(5) row(6) row(7) row(8) row(9) row(10) row(11)

typedef void error_handler(void *object, int *error, ...);

static void relay(size_t slot, void *object, int *error);

#define DEFINE_RELAY(slot)                                      \
	static void relay_##slot(void *object, int *error, ...) \
	{                                                       \
		relay(slot, object, error);                     \
	}
RELAYS(DEFINE_RELAY)

#define RELAY_ROW(slot) { relay_##slot, NULL },
static struct {
	error_handler *relay, *original;
} slots[] = { RELAYS(RELAY_ROW) };

static void relay(size_t slot, void *object, int *error)
{
	if (own_mpi_thread)
		own_mpi_thread->raised = *error;
	slots[slot].original(object, error, NULL);
}

static void error_handler_begin(struct call *call)
{
	error_handler *original = (error_handler *)*call_place(call, ARG_HANDLER);

	if (!original || abi.family == ABI_OPEN_MPI)
		return;
	for (size_t slot = 0; slot < ARRAY_SIZE(slots); slot++) {
		if (slots[slot].original && slots[slot].original != original)
			continue;
		slots[slot].original = original;
		*call_place(call, ARG_HANDLER) = (uintptr_t)slots[slot].relay;
		return;
	}
}

#define HANDLERS_OF_ERROR_HANDLER error_handler_begin, nothing
#include "prov/mpi/wrappers.def"

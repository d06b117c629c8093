/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/wrapper.h"

int wrap_infrequent(struct call *call, struct origin origin, void (*begin)(struct call *call),
		    void (*end)(struct call *call))
{
	RETURN_WRAPPED(call, origin, begin, end);
}

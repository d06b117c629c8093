/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What lttng-ust's headers call in a constructor and a destructor goes to library.c instead. */
#define lttng_ust_probe_register library_take_probes
#define lttng_ust_probe_unregister library_keep_probes

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "prov/trace/tracepoints.h"

struct origin origin;

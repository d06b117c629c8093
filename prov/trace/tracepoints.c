/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "prov/trace/tracepoints.h"

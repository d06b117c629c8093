/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_MPI_HANDLERS_H
#define PROV_MPI_HANDLERS_H

/* What is recorded of each kind of call, beyond its time and count. */

#include "prov/mpi/call.h"

/* messages.c */
void message_begin(struct call *call);
void message_end(struct call *call);
void probe_begin(struct call *call);
void probe_end(struct call *call);

/* completions.c */
void completion_begin(struct call *call);
void completion_end(struct call *call);
/* The rank of the first request that a wait or test was given, or RANK_NONE. */
int32_t completion_peer(const struct call *call);
void start_end(struct call *call);
void cancel_end(struct call *call);
void request_free_begin(struct call *call);

/* collectives.c */
void collective_begin(struct call *call);
void collective_end(struct call *call);
void file_access_begin(struct call *call);
void file_access_end(struct call *call);

/* windows.c */
void one_sided_begin(struct call *call);
void one_sided_end(struct call *call);
void epoch_begin(struct call *call);
void epoch_end(struct call *call);

/* objects.c */
void name_end(struct call *call);
void datatype_begin(struct call *call);
void datatype_end(struct call *call);

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_SYMPTOM_PARTS_H
#define PROV_PERF_SYMPTOM_PARTS_H

/* This header declares the parts of perf that write the blocks of src/record/symptoms.h. */

#include "prov/perf/parts.h"
#include "src/record/symptoms.h"

/* symptoms.c */
void symptoms_call_ends(struct fiscope_op *op);
void symptoms_completion(const struct fiscope_completion *completion);

/* activity.c */
void activity_tick(uint64_t now);
void activity_forked(void);

/* local_work.c */
void local_work_open(void);
/* Call this before writer_heartbeat(), so that it sees how long the heartbeat had paused. */
void local_work_tick(uint64_t now);
void local_work_forked(void);

/* growth.c */
void growth_note(uint64_t posted_receives, uint64_t now);
/* op has opened an object of this class, or posted a receive (GROWTH_OF_RECEIVES). */
void growth_raised(unsigned int kind, const struct fiscope_op *op);
void growth_forked(void);

/* counter_times.c */
void counter_times_enable(void);
/* Call this for a timed transfer that will have no CQ entry. */
void counter_times_posted(const struct fiscope_op *op);
/* Call this when a read or wait shows that a counter has changed. */
void counter_times_moved(const struct record_cntr *counter, struct fiscope_op *op, uint64_t from,
			 uint64_t to);

/* waits.c */
void waits_probed(struct fiscope_op *op);
void waits_probe_found(void *totals);
/* The waits_call_ functions are for calls other than transfers. */
void waits_call_begins(const struct fiscope_op *op);
void waits_call_left(enum fiscope_op_code blocking, uint64_t obj_id);
void waits_call_ends(struct fiscope_op *op);
/* Returns whether the endpoint was connecting. If so, it fills address, which may be NULL. */
bool waits_end_connecting(const struct fid *endpoint, struct record_address *address);
void waits_copy_address(struct record_address *to, const struct fiscope_op *connect);

/* failure_context.c */
void failure_context_of_call(struct fiscope_op *op, struct category category);
void failure_context_of_completion(const struct fiscope_completion *completion,
				   struct category category);
/* Call this for a successful call other than a transfer. The call may have read an error entry. */
void failure_context_after_call(struct fiscope_op *op);

#endif

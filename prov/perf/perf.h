/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_PERF_H
#define PROV_PERF_PERF_H

/* The parts of perf. Each keeps one kind of block up to date. */

#include <string.h>

#include "prov/perf/writer.h"

extern struct fiscope_hook perf_hook __attribute__((visibility("hidden")));

static inline struct record_cell *cell_of(struct fiscope_tally *tally)
{
	return CONTAINER_OF(tally, struct record_cell, tally);
}

static inline uint64_t subject_bits(struct subject subject)
{
	uint64_t bits;

	memcpy(&bits, &subject, sizeof(bits));
	return bits;
}

static inline struct record_layer *layer_of(const struct fiscope_obj *obj)
{
	return &writer_header()->layers[obj->inner];
}

/* counts.c */
struct fiscope_tally *counts_tally(const struct fiscope_op *op);
struct fiscope_flight *counts_flights(size_t count);
void counts_progress(uint64_t now);

/* times.c */
void times_forked(void);
void times_call(struct fiscope_slots *thread, struct fiscope_tally *tally, uint64_t ns,
		uint32_t weight);
void times_completion(struct fiscope_slots *thread, struct fiscope_tally *tally, uint64_t ns,
		      uint32_t weight, size_t shorter_len);

/* identity.c */
void identity_peer(const struct fiscope_peer *peer);
void identity_name(const struct fiscope_event *event);
void identity_domain(const struct fiscope_obj *domain);
void identity_carrier(const struct fiscope_obj *ep);

/* failures.c */
void failures_call(struct fiscope_op *op);
void failures_completion(const struct fiscope_completion *completion);

/* polling.c */
void polling_may_begin(void);
void polling_tick(uint64_t now);
void polling_begins(const struct fiscope_op *op);
void polling_ends(const struct fiscope_op *op);

/* memory.c */
void memory_registered(const struct fiscope_op *op);
void memory_opened(const struct fiscope_obj *mr);
void memory_closed(const struct fiscope_obj *mr);

/* ports.c */
void ports_watch(const struct fiscope_obj *domain, const struct fi_info *info);
void ports_refresh(void);

/* rules.c */
void rules_record(const struct fiscope_event *event);

/* notes.c */
void notes_record(const struct fiscope_event *event);

/* pmu.c */
/* The name of the counter that FI_PERF_CNTR asks for, if it can be counted; else NULL. */
const char *pmu_start(void);
void pmu_call_begins(struct fiscope_op *op);
void pmu_call_ends(const struct fiscope_op *op, struct record_cell *cell);
void pmu_forked(void);

/* summary.c */
void summary_print(void);
void summary_log_table(const struct fi_provider *hooked);

#endif

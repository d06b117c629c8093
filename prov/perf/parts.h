/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_PARTS_H
#define PROV_PERF_PARTS_H

/*
 * This header declares the parts of the perf hook. Each keeps one type of the record's blocks up to
 * date.
 */

#include <string.h>

#include "prov/perf/writer.h"

static inline struct record_counts *counts_of(void *totals)
{
	return CONTAINER_OF(totals, struct record_counts, totals);
}

static inline uint64_t category_bits(struct category category)
{
	uint64_t bits;

	memcpy(&bits, &category, sizeof(bits));
	return bits;
}

static inline struct record_layer *layer_of(const struct fiscope_obj *obj)
{
	return &writer_header()->layers[obj->inner];
}

/* counts.c */
void *counts_totals(const struct fiscope_op *op);
void *counts_transfers(size_t count);
void counts_progress(uint64_t now);

/* times.c */
void times_call(struct fiscope_slots *thread, void *totals, uint64_t ns, uint32_t weight);
void times_completion(struct fiscope_slots *thread, void *totals, uint64_t ns, uint32_t weight,
		      size_t shorter_len);

/* mpi.c */
void mpi_describe(void);

/* identity.c */
void identity_name(const struct fiscope_event *event);
void identity_domain(const struct fiscope_obj *domain);
/* Marks the domain as having carried a transfer, and returns its number in the record, or 0. */
uint32_t identity_carrier(const struct fiscope_obj *ep);

/* cpu_wait.c */
void cpu_wait_open(void);
void cpu_wait_forked(void);
/* Returns the thread's total run-queue delay, or 0 if unknown. Only the ticker thread calls it. */
uint64_t cpu_wait_of(pid_t tid);
uint64_t cpu_wait_of_this_thread(void);

/* binding.c */
void binding_tick(uint64_t now);
void binding_forked(void);

/* failures.c */
void failures_call(struct fiscope_op *op);
void failures_completion(const struct fiscope_completion *completion);

/* polling.c */
void polling_may_begin(void);
void polling_tick(uint64_t now);
void polling_begins(const struct fiscope_op *op);
void polling_ends(const struct fiscope_op *op);
void polling_call_left(enum fiscope_op_code blocking);

/* memory.c */
void memory_registered(const struct fiscope_op *op);
void memory_opened(const struct fiscope_obj *mr);
void memory_closed(const struct fiscope_obj *mr);

/* ports.c */
void ports_watch(const struct fiscope_obj *domain, const struct fi_info *info);

/* port_counters.c */
/* Call this before the port is added to the record, so that the first reading precedes traffic. */
void port_counters_begin(struct record_port *port);
void port_counters_read(void);
/* Reads the counters, and lets another process of the job take over reading them. */
void port_counters_read_last(void);

/* rails.c */
void rails_opened(const struct fiscope_obj *obj, const struct fiscope_op *op);
void rails_closed(const struct fiscope_obj *obj);
/* Counts a CQ entry for a peer's RMA. account is the CQ's per-hook data, and may be NULL. */
void rails_count_remote(struct fiscope_slots *account, const struct fiscope_obj *cq, bool writes);

/* rules.c */
void rules_record(const struct fiscope_event *event);

/* notes.c */
void notes_record(const struct fiscope_event *event);

/* pmu.c */
/* Returns the name of the counter that FI_PERF_CNTR selects, or NULL if it is unavailable. */
const char *pmu_start(void);
void pmu_call_begins(struct fiscope_op *op);
void pmu_call_ends(const struct fiscope_op *op, struct record_counts *counts);
void pmu_forked(void);

/* ending.c */
void ending_start(void);

/* summary.c */
void summary_print(void);
void summary_log_table(const struct fi_provider *hooked);

#endif

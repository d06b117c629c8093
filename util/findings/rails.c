/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * These findings report a rail that is slower, or carries less, than the other rails of its rank. A
 * rail is one of the NICs that a process uses (see util/model/rails.h).
 */

#include "util/model/rails.h"

#include <stdlib.h>
#include <string.h>

#include "util/findings/suspects.h"
#include "util/model/latencies.h"

/* A link at half its speed takes only twice as long, which takes many samples to show. */
#define MANY_SAMPLES 64
#define SLOW_PERCENT_OF_MANY 175
#define SLOW_PERCENT_OF_FEW 400
#define SLOW_EXCESS_NS (100 * NS_PER_US)
#define SLOW_TOTAL_NS (15 * NS_PER_MS)
/* A mean includes queueing and the set-up of connections, so it must differ by far more. */
#define SLOW_MEAN_FACTOR 8
#define SLOW_MEAN_TOTAL_NS NS_PER_S

/* Less traffic than this may be start-up, which libraries do on their first rail. */
#define BUSY_BYTES (64ULL << 20)
#define IDLE_SHARE 100

/* This compares a rail's transmits to one peer with the same transmits on another rail. */
struct slowness {
	const struct latency *slow;
	const struct latency *quick;
	bool is_of_means; /* If false, the quickest transmits are compared instead of the means. */
	size_t peers; /* The process has a slow rail to this many peers. */
};

static uint64_t least_of(const struct latency *latency)
{
	return histogram_bucket_floor(
		(unsigned int)min_u64(latency->least[WHOLE_RUN], HISTOGRAM_BUCKETS));
}

static uint64_t time_of(struct slowness slowness, const struct latency *latency)
{
	return slowness.is_of_means ? latency->mean : least_of(latency);
}

static uint64_t excess_of(struct slowness slowness)
{
	if (!slowness.slow)
		return 0;
	return elapsed(time_of(slowness, slowness.quick), time_of(slowness, slowness.slow));
}

/* Returns 0 for transmits that differ in nothing but their rail. */
static int by_kind(const struct latency *a, const struct latency *b)
{
	int order = compare_u64(a->rail->process, b->rail->process);

	order = order ? order : compare_u64((uint64_t)a->to, (uint64_t)b->to);
	order = order ? order : compare_u64(a->code, b->code);
	order = order ? order : compare_u64(a->size_class, b->size_class);
	return order ? order : strcmp(a->rail->provider, b->rail->provider);
}

static int by_kind_and_speed(const void *left, const void *right)
{
	int order = by_kind(left, right);

	return order ? order : compare_u64(least_of(left), least_of(right));
}

static bool is_slow(struct slowness slowness)
{
	uint64_t samples = min_u64(slowness.slow->samples, slowness.quick->samples);
	uint64_t percent = samples >= MANY_SAMPLES ? SLOW_PERCENT_OF_MANY : SLOW_PERCENT_OF_FEW;

	return least_of(slowness.slow) / percent >= least_of(slowness.quick) / 100 &&
	       excess_of(slowness) >= max_u64(SLOW_EXCESS_NS, SLOW_TOTAL_NS / samples);
}

/*
 * The entries must be sorted, quickest first. Each thread has its own, so a rail may occur more
 * than once, and its quickest entry is used.
 */
static struct slowness slowest_rail(const struct latency *kind, size_t count)
{
	struct slowness slowness = { .slow = kind, .quick = kind };
	struct map seen = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (map_get(&seen, (uintptr_t)kind[i].rail))
			continue;
		if (map_put(&seen, (uintptr_t)kind[i].rail, &slowness))
			must_exist(NULL);
		slowness.slow = &kind[i];
	}
	map_free(&seen);
	return slowness;
}

/*
 * tcp completes some transmits into its socket's buffer, however slow the rail is. The quickest
 * transmit then shows nothing, so this compares the means.
 */
static struct slowness slowest_rail_by_mean(const struct latency *kind, size_t count)
{
	struct slowness slowness = { .is_of_means = true };

	for (const struct latency *latency = kind; latency < kind + count; latency++) {
		if (latency->samples < MANY_SAMPLES)
			continue;
		if (!slowness.slow || latency->mean > slowness.slow->mean)
			slowness.slow = latency;
		if (!slowness.quick || latency->mean < slowness.quick->mean)
			slowness.quick = latency;
	}
	if (!slowness.slow || slowness.slow->rail == slowness.quick->rail ||
	    slowness.slow->mean / SLOW_MEAN_FACTOR < slowness.quick->mean ||
	    excess_of(slowness) < SLOW_MEAN_TOTAL_NS / max_u64(slowness.slow->count, 1))
		slowness.slow = NULL;
	return slowness;
}

/* Returns the slowest rail of one process, whose latencies must be sorted. */
static struct slowness judge_process(const struct latency *list, size_t count)
{
	struct slowness worst = { 0 };
	int counted = NO_RANK;
	size_t peers = 0;

	for (size_t first = 0, end = 0; first < count; first = end) {
		struct slowness slowness;

		while (end < count && !by_kind(&list[first], &list[end]))
			end++;
		slowness = slowest_rail(&list[first], end - first);
		if (!is_slow(slowness))
			slowness = slowest_rail_by_mean(&list[first], end - first);
		if (!slowness.slow)
			continue;
		peers += slowness.slow->to != counted;
		counted = slowness.slow->to;
		if (excess_of(slowness) > excess_of(worst))
			worst = slowness;
	}
	worst.peers = peers;
	return worst;
}

static void report_slow(const struct job *job, struct findings *findings, struct slowness worst,
			struct suspects *suspects)
{
	const struct latency *slow = worst.slow;
	const struct process *peer = job_process_of(job, slow->to);
	struct finding *finding = finding_add(
		findings, "slow-rail",
		"%s has a slow rail: on %s its %s %s of up to %s to rank %d%s took %s, against "
		"%s on %s.",
		phrase_suspects(suspects).text, slow->rail->name,
		worst.is_of_means ? "mean" : "quickest", fiscope_op_name(slow->code),
		format_bytes(size_class_limit(slow->size_class)).text, slow->to,
		phrase_others(worst.peers - 1, "peer").text, format_ns(time_of(worst, slow)).text,
		format_ns(time_of(worst, worst.quick)).text, worst.quick->rail->name);
	bool either_end = worst.peers == 1;

	finding_advise(finding, "Check the speed, cable and PCIe link of %s on %s%s%s.",
		       slow->rail->name, suspects->worst.process->host,
		       either_end && peer ? ", and of that rail on " : "",
		       either_end && peer ? peer->host : "");
	finding_take_suspects(finding, suspects);
	if (either_end)
		finding_add_rank(finding, slow->to);
}

/* A bad NIC is slow to all its rank's peers, which are then not to blame for being slow to it. */
static void blame(const struct job *job, struct findings *findings, const struct slowness *list,
		  size_t count)
{
	struct suspects suspects = { 0 };
	struct slowness worst = list[0];

	for (size_t i = 0; i < count; i++)
		if (list[i].peers > worst.peers)
			worst = list[i];
	for (size_t i = 0; i < count; i++)
		if (worst.peers == 1 || list[i].peers > 1 || list[i].slow->to != worst.slow->from)
			suspects_add(&suspects, &job->processes[list[i].slow->rail->process],
				     list[i].peers);
	if (suspects.worst.process)
		report_slow(job, findings, worst, &suspects);
}

void find_slow_rail(const struct job *job, struct findings *findings)
{
	size_t count = 0, slow_count = 0;
	struct slowness *slow = NULL;
	struct latency *list = NULL;

	for (size_t i = 0; i < job->process_count; i++) {
		const struct process *process = &job->processes[i];

		for (size_t j = 0; j < process->latency_count; j++)
			if (process->latencies[j].rail && process->latencies[j].rail->siblings > 1)
				*PUSH(list, count) = process->latencies[j];
	}
	if (count)
		qsort(list, count, sizeof(*list), by_kind_and_speed);
	for (size_t first = 0, end = 0; first < count; first = end) {
		struct slowness slowness;

		while (end < count && list[end].rail->process == list[first].rail->process)
			end++;
		slowness = judge_process(&list[first], end - first);
		if (slowness.slow)
			*PUSH(slow, slow_count) = slowness;
	}
	if (slow)
		blame(job, findings, slow, slow_count);
	free(slow);
	free(list);
}

static uint64_t activity_of(const struct rail *rail)
{
	return rail->transmits.count + rail->receives.completed + rail->remote_writes;
}

/* A rail that was closed during most of the traffic was only probed. */
static bool is_idle(const struct rail *rail, const struct rail *busiest)
{
	return busiest->transmits.bytes >= BUSY_BYTES &&
	       rail->transmits.bytes + rail->receives.received <
		       busiest->transmits.bytes / IDLE_SHARE &&
	       activity_of(rail) < activity_of(busiest) / 2 &&
	       rail->sent_while_open > rail->siblings_bytes / 2;
}

/* MPICH opens an endpoint on every NIC to receive on, and gives each rank one to send on. */
static bool sends_on_one_rail(const struct process *process)
{
	return process->mpi == RECORD_MPICH && !(process->mpi_traits & MPI_SPREADS_OVER_NICS);
}

void find_idle_rail(const struct job *job, struct findings *findings)
{
	struct rail *const *list = job->rails->list;
	const struct rail *example = NULL, *example_busiest = NULL;
	struct suspects suspects = { 0 };
	struct finding *finding;

	for (size_t first = 0; first < job->rails->count; first += list[first]->siblings) {
		const struct rail *busiest = list[first], *idle = NULL;
		size_t end = first + busiest->siblings, count = 0;

		if (sends_on_one_rail(&job->processes[busiest->process]))
			continue;
		for (size_t i = first; i < end; i++)
			if (list[i]->transmits.bytes > busiest->transmits.bytes)
				busiest = list[i];
		for (size_t i = first; i < end; i++)
			if (is_idle(list[i], busiest) && !count++)
				idle = list[i];
		if (idle && suspects_add(&suspects, &job->processes[idle->process], count)) {
			example = idle;
			example_busiest = busiest;
		}
	}
	if (!example)
		return;
	finding = finding_add(
		findings, "idle-rail",
		"%s leaves a rail idle: it has an endpoint on %s%s, but transmitted %s "
		"there and %s on %s.",
		phrase_suspects(&suspects).text, example->name,
		phrase_others(suspects.worst.measure - 1, "rail").text,
		format_bytes(example->transmits.bytes).text,
		format_bytes(example_busiest->transmits.bytes).text, example_busiest->name);
	finding_advise(finding, "Check that its port is up with 'fiscope nics', and from what size "
				"the library spreads messages over rails.");
	finding_take_suspects(finding, &suspects);
}

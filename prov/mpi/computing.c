/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* computing.h defines a reading, a stretch and the sampling level. */
#include "prov/mpi/computing.h"

#include <errno.h>

#include "prov/perf/unwind.h"
#include "prov/perf/writer.h"
#include "src/system/sandbox.h"

#define READING_PERIOD_NS NS_PER_MS
#define MAX_LAG_PERIODS 3
#define MAX_LAG_DIVISOR 128

struct stretch {
	struct computing *computing;
	struct record_computing_sample sample;
};

void computing_init(struct computing *computing, struct record_mpi_thread *thread)
{
	computing->thread = thread;
	task_clock_init(&computing->clock);
}

void computing_start(struct computing *computing)
{
	computing->thread->function_sampling = task_clock_start(&computing->clock);
	computing->next_reading = is_sandboxed() ? UINT64_MAX : 0;
	computing->started = fiscope_now();
	if (!is_sandboxed())
		cpu_states_start(&computing->totals, computing->started);
}

void computing_stop(struct computing *computing)
{
	task_clock_stop(&computing->clock);
	computing->next_reading = UINT64_MAX;
}

static struct record_computing_sample *sample_at(const struct computing *computing, uint64_t index)
{
	return &computing->blocks[index / COMPUTING_PER_BLOCK]
			->samples[index % COMPUTING_PER_BLOCK];
}

static void halve(struct computing *computing)
{
	STORE(computing->thread->computing_samples, 0);
	RELEASE_FENCE();
	computing->level++;
	computing->count /= 2;
	computing->open_samples = (computing->open_samples + 1) / 2;
	for (uint32_t i = 0; i < computing->count; i++)
		*sample_at(computing, i) = *sample_at(computing, kept_half(i, computing->level));
	STORE(computing->thread->computing_level, computing->level);
	STORE_RELEASE(computing->thread->computing_samples, computing->count);
}

static bool has_space(struct computing *computing)
{
	uint32_t index = computing->count / COMPUTING_PER_BLOCK;
	struct {
		struct block block;
		uint32_t thread, index;
	} head = { .thread = computing->thread->id, .index = index };

	if (index < COMPUTING_BLOCKS && !computing->blocks[index] && writer_is_under(75))
		computing->blocks[index] = writer_append(
			NEW_BLOCK(BLOCK_MPI_COMPUTING, head,
				  .zeroes = sizeof(struct record_mpi_computing) - sizeof(head)));
	return index < COMPUTING_BLOCKS && computing->blocks[index];
}

struct unwinding {
	struct unwinder *unwinder;
	struct record_computing_sample *sample;
	const struct stack_copy *copy;
};

static void locate(void *arg)
{
	const struct unwinding *unwinding = arg;
	struct record_computing_sample *sample = unwinding->sample;

	sample->depth = (uint8_t)cfi_unwind(unwinding->unwinder, unwinding->copy, sample->frames,
					    COMPUTING_DEPTH);
}

/* Counts a sample, and stores one in every 2^level in the record. copy may be NULL. */
static void offer(const struct stretch *stretch, enum cpu_state state,
		  const struct stack_copy *copy)
{
	struct computing *computing = stretch->computing;
	struct record_computing_sample *sample;
	uint64_t number = computing->offered++;

	computing->unsampled_ns[state] -= (int64_t)COMPUTING_PERIOD_NS;
	if (number != sampled_index(number >> computing->level, computing->level))
		return;
	if (computing->count % COMPUTING_PER_BLOCK == 0 && !has_space(computing)) {
		if (!computing->count)
			return;
		halve(computing);
	}
	sample = sample_at(computing, computing->count++);
	*sample = stretch->sample;
	sample->state = state;
	if (copy)
		unwind_if_safe(locate, &(struct unwinding){ &computing->unwinder, sample, copy });
	computing->open_samples++;
	STORE_RELEASE(computing->thread->computing_samples, computing->count);
}

static void offer_stack(const struct stack_copy *copy, uint64_t weight, void *stretch)
{
	while (weight--)
		offer(stretch, CPU_COMPUTING, copy);
}

/*
 * Reduces ns[] to the time outside MPI. MPI seldom sleeps, so a sleep counts as outside if it is no
 * longer than the time outside, or if the reading is taken as a call begins (ends_stretch).
 */
static void keep_outside_part(uint64_t ns[CPU_STATE_COUNT], uint64_t inside_ns, bool ends_stretch)
{
	enum cpu_state sleep = ns[CPU_BLOCKED] ? CPU_BLOCKED : CPU_IN_OTHER_THREADS;
	uint64_t awake = ns[CPU_COMPUTING] + ns[CPU_DENIED],
		 outside = elapsed(inside_ns, awake + ns[sleep]);

	ns[sleep] = ends_stretch || ns[sleep] <= outside ? min_u64(ns[sleep], outside) : 0;
	outside -= ns[sleep];
	ns[CPU_DENIED] = awake ? mul_div(outside, ns[CPU_DENIED], awake) : 0;
	ns[CPU_COMPUTING] = outside - ns[CPU_DENIED];
}

/*
 * The kernel's stack samples lag or lead the thread's CPU time by chance, and more so as they
 * accumulate. A longer lag than this is time in the kernel, which gets samples with no stack.
 */
static int64_t max_lag_ns(const struct computing *computing)
{
	uint64_t periods = ((uint64_t)MAX_LAG_PERIODS << computing->clock.period_level) +
			   computing->offered / MAX_LAG_DIVISOR;

	return computing->clock.ring ? (int64_t)(periods * COMPUTING_PERIOD_NS) : 0;
}

/* inside_ns is the thread's time in MPI so far. */
static void read_states(const struct stretch *stretch, uint64_t now, uint64_t inside_ns,
			bool ends_stretch)
{
	struct computing *computing = stretch->computing;
	int64_t *unsampled = computing->unsampled_ns;
	uint64_t ns[CPU_STATE_COUNT];
	int cancel_state;

	/* A fixed period would fall into step with the program. */
	computing->next_reading = now + READING_PERIOD_NS / 2 + hash_u64(now) % READING_PERIOD_NS;
	/* The reading may open a file, which must not make an MPI call a cancellation point. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	cpu_states_read(&computing->totals, now, ns);
	/* A sample that the record would drop is not worth its interrupt. */
	task_clock_lengthen(&computing->clock, computing->level);
	pthread_setcancelstate(cancel_state, NULL);
	keep_outside_part(ns, elapsed(computing->inside_ns, inside_ns), ends_stretch);
	computing->inside_ns = inside_ns;
	for (enum cpu_state state = 0; state < CPU_STATE_COUNT; state++) {
		int64_t lag = state == CPU_COMPUTING ? max_lag_ns(computing) : 0;

		unsampled[state] += (int64_t)ns[state];
		if (lag && unsampled[state] < -lag)
			unsampled[state] = -lag;
		while (unsampled[state] > lag + (int64_t)COMPUTING_PERIOD_NS / 2)
			offer(stretch, state, NULL);
	}
}

static uint16_t short_id(uint32_t site)
{
	return site <= UINT16_MAX ? (uint16_t)site : 0;
}

static struct stretch stretch_between(struct computing *computing,
				      const struct record_mpi_op *previous, uint32_t site,
				      uint64_t ended)
{
	uint64_t began = previous ? previous->ended : computing->started;

	return (struct stretch){ computing,
				 { .began = began,
				   .stretch_ns = exact_float(elapsed(began, ended)),
				   .after = previous ? short_id(previous->site) : 0,
				   .before = short_id(site) } };
}

void computing_enter_mpi(struct computing *computing, uint32_t site, uint64_t now)
{
	struct stretch stretch =
		stretch_between(computing, mpi_latest_call(computing->thread), site, now);
	int error = errno;

	task_clock_take(&computing->clock, offer_stack, &stretch);
	if (now >= computing->next_reading)
		read_states(&stretch, now, computing->thread->ns, true);
	errno = error;
}

void computing_leave_mpi(struct computing *computing, const struct record_mpi_op *op, uint64_t now)
{
	struct stretch stretch = stretch_between(computing, mpi_earlier_call(computing->thread, 1),
						 op->site, op->began);
	int error = errno;

	task_clock_take(&computing->clock, NULL, NULL);
	if (now >= computing->next_reading)
		read_states(&stretch, now, computing->thread->ns + elapsed(op->began, now), false);
	errno = error;
}

void computing_end_interval(struct computing *computing, uint32_t site, uint64_t outside_ns)
{
	for (; computing->open_samples; computing->open_samples--) {
		struct record_computing_sample *sample =
			sample_at(computing, computing->count - computing->open_samples);

		sample->interval = short_id(site);
		sample->interval_outside_ns = exact_float(outside_ns);
	}
}

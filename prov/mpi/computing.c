/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/computing.h"

#include <errno.h>

#include "prov/perf/modules.h"
#include "prov/perf/writer.h"
#include "src/system/sandbox.h"

#define READING_PERIOD_NS NS_PER_MS
/* The kernel's samples lag or lead the CPU time by chance. A longer lag is time in the kernel. */
#define MAX_LAG_NS (3 * (int64_t)COMPUTING_PERIOD_NS)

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
	if (!is_sandboxed())
		cpu_states_start(&computing->totals, fiscope_now());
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
	struct record_mpi_computing fresh = { .thread = computing->thread->id, .index = index };

	if (index < COMPUTING_BLOCKS && !computing->blocks[index] && writer_is_under(75))
		computing->blocks[index] = writer_append(NEW_BLOCK(BLOCK_MPI_COMPUTING, fresh));
	return index < COMPUTING_BLOCKS && computing->blocks[index];
}

static void locate(struct record_computing_sample *sample, const struct stack_copy *copy)
{
	uintptr_t addresses[COMPUTING_DEPTH];

	sample->depth = (uint8_t)cfi_unwind(copy, addresses, COMPUTING_DEPTH);
	for (size_t i = 0; i < sample->depth; i++)
		sample->frames[i] = modules_locate(addresses[i]);
}

/* The record keeps one sample in 2^level. copy may be NULL. */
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
		locate(sample, copy);
	computing->open_samples++;
	STORE_RELEASE(computing->thread->computing_samples, computing->count);
}

static void offer_stack(const struct stack_copy *copy, uint64_t weight, void *stretch)
{
	while (weight--)
		offer(stretch, CPU_COMPUTING, copy);
}

/* Returns false if no reading is due. */
static bool read_states(struct computing *computing, uint64_t now, uint64_t ns[CPU_STATE_COUNT])
{
	int error = errno, cancel_state;

	if (now < computing->next_reading)
		return false;
	computing->next_reading = now + READING_PERIOD_NS;
	/* The reading may open a file, and the job's call may be no cancellation point. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	cpu_states_read(&computing->totals, now, ns);
	pthread_setcancelstate(cancel_state, NULL);
	errno = error;
	return true;
}

static uint16_t short_id(uint32_t site)
{
	return site <= UINT16_MAX ? (uint16_t)site : 0;
}

void computing_enter_mpi(struct computing *computing, uint32_t site, uint64_t now)
{
	const struct record_mpi_op *previous = mpi_latest_call(computing->thread);
	struct stretch stretch = { computing, { .before = short_id(site) } };
	int64_t *unsampled = computing->unsampled_ns;
	uint64_t ns[CPU_STATE_COUNT];

	stretch.sample.began = previous ? previous->ended : now;
	stretch.sample.stretch_ns = (float)elapsed(stretch.sample.began, now);
	stretch.sample.after = previous ? short_id(previous->site) : 0;
	task_clock_take(&computing->clock, offer_stack, &stretch);
	if (!read_states(computing, now, ns))
		return;
	for (enum cpu_state state = 0; state < CPU_STATE_COUNT; state++) {
		int64_t lag = state == CPU_COMPUTING && computing->clock.ring ? MAX_LAG_NS : 0;

		unsampled[state] += (int64_t)ns[state];
		if (lag && unsampled[state] < -lag)
			unsampled[state] = -lag;
		while (unsampled[state] > lag + (int64_t)COMPUTING_PERIOD_NS / 2)
			offer(&stretch, state, NULL);
	}
}

void computing_leave_mpi(struct computing *computing, uint64_t now)
{
	uint64_t ns[CPU_STATE_COUNT];

	task_clock_take(&computing->clock, NULL, NULL);
	read_states(computing, now, ns);
}

void computing_end_interval(struct computing *computing, uint32_t site, uint64_t outside_ns)
{
	for (; computing->open_samples; computing->open_samples--) {
		struct record_computing_sample *sample =
			sample_at(computing, computing->count - computing->open_samples);

		sample->interval = short_id(site);
		sample->interval_outside_ns = (float)outside_ns;
	}
}

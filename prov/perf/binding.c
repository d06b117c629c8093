/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Records the process's CPU binding, which a runtime such as OpenMP's may change at any time. */

#include <sched.h>
#include <unistd.h>

#include "prov/perf/parts.h"
#include "src/record/computing.h"
#include "src/system/sandbox.h"
#include "src/system/system.h"

#define REFRESH_NS (500 * NS_PER_MS)

static struct {
	struct record_binding *block;
	uint64_t due;
	uint64_t first_time;
	uint64_t first_cpu_ns;
} binding;

void binding_tick(uint64_t now)
{
	static const struct record_binding empty;
	uint64_t cpus[ARRAY_SIZE(empty.cpus)], cpu_ns;

	if (now < binding.due || is_sandboxed())
		return;
	binding.due = now + REFRESH_NS;
	cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	if (!binding.block) {
		binding.block = writer_append(NEW_BLOCK(BLOCK_BINDING, empty));
		binding.first_time = now;
		binding.first_cpu_ns = cpu_ns;
	}
	if (!binding.block || sched_getaffinity(getpid(), sizeof(cpus), (cpu_set_t *)cpus))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(cpus); i++)
		STORE(binding.block->cpus[i], cpus[i]);
	STORE(binding.block->span_ns, now - binding.first_time);
	STORE(binding.block->cpu_ns, cpu_ns - binding.first_cpu_ns);
}

void binding_forked(void)
{
	memset(&binding, 0, sizeof(binding));
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/job.h"

static void read_binding(const struct job *job UNUSED, const struct record *record,
			 struct process *process)
{
	const struct record_binding *block = record_next(record->header, NULL, BLOCK_BINDING);

	if (!block)
		return;
	memcpy(process->binding.cpus, block->cpus, sizeof(block->cpus));
	if (block->span_ns)
		process->binding.busy_cpus = (double)block->cpu_ns / (double)block->span_ns;
}

const struct part binding_part = { .read = read_binding };

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/perf/pauses.h"

#include <sys/resource.h>

#include "prov/perf/writer.h"
#include "src/system/sandbox.h"

void pauses_add_sample(struct pauses *pauses, int tid, bool follows_empty_poll)
{
	static const struct record_pauses empty;

	pauses->samples++;
	if (!pauses->block && follows_empty_poll)
		STORE_RELEASE(pauses->block, writer_append(NEW_BLOCK(BLOCK_PAUSES, empty)));
	if (!pauses->block)
		return;
	STORE(pauses->block->tid, (uint64_t)tid);
	STORE(pauses->block->samples, pauses->samples);
	OWNER_ADD(pauses->block->after_empty_poll, follows_empty_poll);
}

bool pauses_count_sleeps(struct pauses *pauses)
{
	struct record_pauses *block = LOAD_ACQUIRE(pauses->block);
	long before = pauses->switches;
	struct rusage usage;

	if (is_sandboxed() || getrusage(RUSAGE_THREAD, &usage))
		return true;
	pauses->switches = usage.ru_nvcsw + 1;
	if (before && pauses->switches > before)
		pauses->sleeps += (uint64_t)(pauses->switches - before);
	if (block)
		STORE(block->sleeps, pauses->sleeps);
	return pauses->switches != before;
}

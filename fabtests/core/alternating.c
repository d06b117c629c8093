/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This hook's own thread keeps changing how it wants fi_tsend: as posted, or as calls. It prints
 * how many it saw in each way. The first transfer and the first two changes wait for each other, so
 * that both ways are taken however the threads are scheduled.
 */

#include <stdio.h>
#include <unistd.h>

#include <fiscope/hook.h>

#include "src/base/base.h"

static unsigned long posted_count, calls;
static bool wants_calls, has_changed, is_idle;

static unsigned int wants(struct fiscope_obj *obj UNUSED, enum fiscope_op_code code)
{
	if (code != FISCOPE_OP_TSEND)
		return 0;
	return LOAD(wants_calls) ? FISCOPE_WANT_CALLS : FISCOPE_WANT_POSTED;
}

static void posted(const struct fiscope_transfer *transfer UNUSED)
{
	ATOMIC_ADD(posted_count, 1);
	while (!LOAD(has_changed))
		usleep(100);
}

static void done(struct fiscope_op *op)
{
	ATOMIC_ADD(calls, !op->failed);
}

static void keep_changing(void *unused UNUSED)
{
	while (!LOAD(is_idle)) {
		if (wants_calls ? LOAD(calls) : LOAD(posted_count)) {
			STORE(wants_calls, !wants_calls);
			fiscope_resubscribe(NULL);
			STORE(has_changed, true);
		}
		usleep(100);
	}
}

static int start(void)
{
	return fiscope_spawn("alternating", keep_changing, NULL);
}

static void idle(bool idle)
{
	STORE(is_idle, idle);
}

static void stop(void)
{
	printf("posted=%lu\ncalls=%lu\n", posted_count, calls);
	fflush(stdout);
}

static struct fiscope_hook alternating = {
	.abi = FISCOPE_HOOK_ABI,
	.name = "alternating",
	.start = start,
	.stop = stop,
	.idle = idle,
	.done = done,
	.wants = wants,
	.posted = posted,
};

FISCOPE_HOOK(alternating)

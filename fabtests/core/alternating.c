/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A hook whose own thread keeps changing how it wants fi_tsend: as posted, or as whole calls. It
 * prints how many it heard of in each way.
 */

#include <stdio.h>
#include <unistd.h>

#include <fiscope/hook.h>

#include "src/base/base.h"

static unsigned long posted_count, calls;
static bool wants_calls, is_idle;

static unsigned int wants(struct fiscope_obj *obj UNUSED, enum fiscope_op_code code)
{
	if (code != FISCOPE_OP_TSEND)
		return 0;
	return LOAD(wants_calls) ? FISCOPE_WANT_CALLS : FISCOPE_WANT_POSTED;
}

static void posted(const struct fiscope_transfer *transfer UNUSED)
{
	posted_count++;
}

static void done(struct fiscope_op *op)
{
	calls += !op->failed;
}

static void keep_changing(void *unused UNUSED)
{
	while (!LOAD(is_idle)) {
		STORE(wants_calls, !wants_calls);
		fiscope_resubscribe(NULL);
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

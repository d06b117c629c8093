/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This is a hook of ABI 2 for common/traffic. It wants each fi_tinject that is accepted, and after
 * SWITCH_AFTER of them also every fi_tsend and every completion. It prints what it saw, and with
 * $TICKS set, the wall time of each tick.
 */

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <fiscope/hook.h>

#define SWITCH_AFTER 10

static unsigned long posted_count, posted_bytes, calls, other_calls, completions;
static bool switched, prints_ticks;

static unsigned int wants(struct fiscope_obj *obj, enum fiscope_op_code code)
{
	if (code == FISCOPE_OP_TINJECT)
		return FISCOPE_WANT_POSTED;
	if (switched && code == FISCOPE_OP_TSEND)
		return FISCOPE_WANT_CALLS;
	return switched && obj->fclass == FISCOPE_CLASS_CQ ? FISCOPE_WANT_COMPLETIONS : 0;
}

static void say_whose_send(const struct fiscope_obj *ep)
{
	Dl_info info;

	dladdr((void *)((struct fid_ep *)ep->fid)->tagged->send, &info);
	printf("send=%s\n", strstr(info.dli_fname, "libfiscope") ? "core" : "provider");
}

static void posted(const struct fiscope_transfer *transfer)
{
	posted_bytes += transfer->len;
	if (++posted_count != SWITCH_AFTER)
		return;
	say_whose_send(transfer->ep);
	switched = true;
	fiscope_resubscribe(NULL);
	say_whose_send(transfer->ep);
}

static void done(struct fiscope_op *op)
{
	calls += op->code == FISCOPE_OP_TSEND && !op->failed;
	other_calls += op->code != FISCOPE_OP_TSEND;
}

static void complete(const struct fiscope_completion *completion)
{
	completions += completion->code == FISCOPE_OP_TSEND;
}

static void observe(const struct fiscope_sample *sample)
{
	if (prints_ticks)
		printf("tick=%" PRIu64 "\n", fiscope_wall_time(sample->time));
}

static int start(void)
{
	prints_ticks = getenv("TICKS");
	return 0;
}

static void stop(void)
{
	printf("posted=%lu\nbytes=%lu\ncalls=%lu\nother_calls=%lu\ncompletions=%lu\n", posted_count,
	       posted_bytes, calls, other_calls, completions);
	fflush(stdout);
}

static struct fiscope_hook subscriber = {
	.abi = FISCOPE_HOOK_ABI,
	.name = "subscriber",
	.start = start,
	.stop = stop,
	.done = done,
	.complete = complete,
	.wants = wants,
	.posted = posted,
	.observe = observe,
};

FISCOPE_HOOK(subscriber)

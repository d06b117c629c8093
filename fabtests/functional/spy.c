/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This hook reports each ini and fini on stderr, and at exit how many calls it saw.
 * SPY_REFUSES="NAME CLASS" makes that hook's ini fail for that class. It wants some calls, or with
 * SPY_HAS_NO_WANTS what a hook gets by default.
 */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <fiscope/hook.h>

#include "src/base/base.h"

static struct fiscope_hook spy;
static uint64_t seen[FISCOPE_OP_LIMIT], completions, remote;

static void tell(const char *what, const struct fiscope_obj *obj)
{
	fprintf(stderr, "%s %s %s %" PRIu64 " %" PRIu64 "\n", HOOK_NAME, what,
		fiscope_class_name(obj->fclass), obj->id, obj->parent ? obj->parent->id : 0);
}

static int opened(struct fiscope_obj *obj, const struct fiscope_op *op UNUSED)
{
	const char *refusal = getenv("SPY_REFUSES");
	char subject[64];

	snprintf(subject, sizeof(subject), "%s %s", HOOK_NAME, fiscope_class_name(obj->fclass));
	if (refusal && !strcmp(refusal, subject)) {
		tell("refuses", obj);
		return -FI_EPERM;
	}
	tell("ini", obj);
	obj->slots.data[spy.slot] = &spy;
	return 0;
}

static void closed(struct fiscope_obj *obj)
{
	tell(obj->slots.data[spy.slot] == &spy ? "fini" : "lost-its-slot", obj);
}

static enum fiscope_verdict post(struct fiscope_op *op)
{
	ATOMIC_ADD(seen[op->code], 1);
	return FISCOPE_PASS;
}

static void complete(const struct fiscope_completion *completion)
{
	ATOMIC_ADD(completions, completion->match == FISCOPE_MATCH_EXACT);
	ATOMIC_ADD(remote, completion->match == FISCOPE_MATCH_REMOTE);
}

static unsigned int wants(struct fiscope_obj *obj UNUSED, enum fiscope_op_code code UNUSED)
{
	return FISCOPE_WANT_SOME_CALLS;
}

static int start(void)
{
	if (getenv("SPY_HAS_NO_WANTS"))
		spy.wants = NULL;
	for (size_t i = 0; i < FISCOPE_CLASS_COUNT; i++) {
		spy.ini[i] = opened;
		spy.fini[i] = closed;
	}
	return 0;
}

static void stop(void)
{
	for (unsigned int code = 0; code < FISCOPE_OP_LIMIT; code++)
		if (LOAD(seen[code]))
			fprintf(stderr, "%s saw %s %" PRIu64 "\n", HOOK_NAME, fiscope_op_name(code),
				LOAD(seen[code]));
	fprintf(stderr, "%s saw completions %" PRIu64 "\n", HOOK_NAME, LOAD(completions));
	fprintf(stderr, "%s saw remote %" PRIu64 "\n", HOOK_NAME, LOAD(remote));
}

static struct fiscope_hook spy = {
	.abi = FISCOPE_HOOK_ABI,
	.name = HOOK_NAME,
	.wants = wants,
	.start = start,
	.stop = stop,
	.post = post,
	.complete = complete,
};

FISCOPE_HOOK(spy)

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This example hook prints each send of a mebibyte or more, and counts them for the report.
 *
 *   cc -shared -fPIC -o libbigsend-fi.so bigsend.c $(pkg-config --cflags --libs fiscope)
 *   FI_PROVIDER_PATH=$PWD fiscope run --hooks bigsend -- COMMAND
 */

#include <stdatomic.h>
#include <stdio.h>

#include <fiscope/hook.h>

#define BIG (1 << 20)

static atomic_ulong big_sends;

/* The hook asks only for sends, so receives, polls and RMA cost nothing. */
static unsigned int wants(struct fiscope_obj *obj, enum fiscope_op_code code)
{
	(void)obj;
	return fiscope_op_traits(code) & FISCOPE_SEND ? FISCOPE_WANT_POSTED : 0;
}

static void posted(const struct fiscope_transfer *send)
{
	if (send->len < BIG)
		return;
	big_sends++;
	fprintf(stderr, "bigsend: %s of %zu bytes over %s\n", fiscope_op_name(send->code),
		send->len, send->ep->provider);
}

static void stop(void)
{
	fiscope_emit(&(struct fiscope_event){
		.kind = FISCOPE_EVENT_COUNTER,
		.name = "big_sends",
		.text = "sends of 1 MiB or more",
		.value = big_sends,
	});
}

static struct fiscope_hook bigsend = {
	.abi = FISCOPE_HOOK_ABI,
	.name = "bigsend",
	.wants = wants,
	.posted = posted,
	.stop = stop,
};

FISCOPE_HOOK(bigsend)

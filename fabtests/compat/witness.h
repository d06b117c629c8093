/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef FABTESTS_COMPAT_WITNESS_H
#define FABTESTS_COMPAT_WITNESS_H

/* What the witness hook and the client program agree on. */

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

/* Prints one line of JSON; the format gives the members after "is". */
#define TELL(is, format, ...) printf("{\"is\":\"" is "\"," format "}\n", __VA_ARGS__)

enum {
	TAG_REFUSED = 0xbad, /* the hook consumes the send with -FI_EPERM */
	TAG_REWRITTEN = 0xa, /* the hook forwards a copy with the next tag */
	TAG_PENDING = 0xdead,
};

/* The hook answers fi_open_ops() of this name with a struct witness. */
#define WITNESS_OPS "witness"

struct witness {
	atomic_uint ticks;
	atomic_bool
		unsample; /* the next tick makes the hook want everything, and then clears this */
	void (*tell_counts)(void); /* of what the hook has seen since the last time */
	void (*tell_peers)(void);
	void (*set_sampled)(bool sampled);
};

#endif

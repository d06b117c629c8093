/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_JUMP_H
#define PROV_CORE_JUMP_H

/*
 * A signal handler may jump out of a call, as a timeout does with siglongjmp(). The thread's state
 * then says that it is still in that call, and all its later calls would pass for nested ones.
 */

#include "prov/core/thread.h"

/*
 * If the thread's stack no longer holds the call that it seems to be in, calls thread_leave_call().
 */
void jump_check_stack(void);
/* Calls jump_check_stack(), unless calls from this address are known to be nested. */
void jump_check(const void *caller);

/* Each entry point starts with this. */
#define NOTICE_JUMP()                                            \
	do {                                                     \
		if (unlikely(thread_is_in_call(this_thread)))    \
			jump_check(__builtin_return_address(0)); \
	} while (0)

#endif

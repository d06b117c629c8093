/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_TICKER_H
#define PROV_CORE_TICKER_H

/* The core's one thread. It spares the fast path from reading a clock, and runs hooks' ticks. */

#include <stdbool.h>

void ticker_start(void);
/* No tick runs after this returns. */
void ticker_stop(void);

void ticker_before_fork(void);
void ticker_after_fork(void);

#endif

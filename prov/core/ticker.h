/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_TICKER_H
#define PROV_CORE_TICKER_H

/*
 * The ticker is the core's one thread, and a tick is one of its wake-ups, about every
 * FISCOPE_TICK_NS. It spares the fast path (full_path.h) from reading a clock, samples the
 * application's threads, and runs the hooks' tick callbacks. It lives while the application has a
 * fabric open, or holds it through fiscope_hold().
 */

void ticker_hold(void);
/* After the last release, the thread has ended and the hooks' idle callbacks have run. */
void ticker_release(void);
/* A thread calls this on its first call, and the only thread of a forked child does too. */
void ticker_ensure_running(void);
/* No tick runs after this returns. */
void ticker_stop(void);

/* No tick runs between ticker_lock() and ticker_unlock(). */
void ticker_lock(void);
void ticker_unlock(void);
void ticker_forked(void);

#endif

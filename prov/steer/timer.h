/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_TIMER_H
#define PROV_STEER_TIMER_H

/*
 * Timers run on steer's own thread, so that work falls due even while the application makes no
 * calls. The thread exits when no timer is set.
 */

#include "prov/steer/objects.h"

struct timer {
	/* This runs with no lock held, and returns when it should run again, or NEVER. */
	uint64_t (*run)(uint64_t now);
	uint64_t due; /* The time is 0 unless the timer is set. */
	struct timer *next;
	bool listed;
};

/* Makes the timer run by due. Returns false if no thread can start. Any lock may be held. */
bool timer_set(struct timer *timer, uint64_t due);
/* Waits for the thread to exit. The next timer_set() starts a new one. */
void timers_stop(void);
void timers_forked(void);

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_TIMER_H
#define PROV_STEER_TIMER_H

/* Steer's thread, for what falls due while the application is elsewhere. It ends when unused. */

#include "prov/steer/objects.h"

struct timer {
	/* Runs with no lock held, and returns when it should run again, or NEVER. */
	uint64_t (*run)(uint64_t now);
	uint64_t due; /* 0 unless it is set */
	struct timer *next;
	bool listed;
};

/* Makes it run no later than that. False if there is no thread to do it. Any lock may be held. */
bool timer_set(struct timer *timer, uint64_t due);
/* Waits for the thread to be gone. The next timer_set() brings it back. */
void timers_stop(void);
void timers_forked(void);

#endif

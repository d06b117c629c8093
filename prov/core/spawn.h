/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_SPAWN_H
#define PROV_CORE_SPAWN_H

/* fiscope's own threads take no signals, and their calls are not intercepted. */

#include <pthread.h>

/* Returns a negative errno on failure. */
int spawn_joinable(pthread_t *thread, const char *name, void (*run)(void *arg), void *arg);

#endif

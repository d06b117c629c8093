/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_PROCESS_H
#define PROV_CORE_PROCESS_H

/* The core's part in the start, forks and exit of the process. */

#include <stdbool.h>

/* Starts the core, and each hook that has registered, once. Returns whether any runs. */
bool process_start(void);

#endif

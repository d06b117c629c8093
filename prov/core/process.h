/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_PROCESS_H
#define PROV_CORE_PROCESS_H

/* This file does the core's work as the process starts, forks and exits. */

#include <stdbool.h>

/* Starts the core, and each hook that has registered, once. Returns whether any runs. */
bool process_start(void);

#endif

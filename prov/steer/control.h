/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_CONTROL_H
#define PROV_STEER_CONTROL_H

/* Serves 'fiscope rules' through the files that src/rules/control.h describes. */

#include <stdbool.h>
#include <stdint.h>

void control_start(void);
void control_tick(uint64_t now);
/*
 * A process with no fabric open is idle, and gets no control_tick() calls. It leaves a list of its
 * rules in a file, and applies queued changes when it next opens a fabric.
 */
void control_idle(bool idle);
void control_stop(void);
void control_forked(void);

#endif

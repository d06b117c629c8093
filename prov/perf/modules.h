/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_PERF_MODULES_H
#define PROV_PERF_MODULES_H

#include "src/base/base.h"

/*
 * Turns return addresses into the frames of a record_stack, leaving out the innermost ones that
 * are fiscope's own, and adds their modules to the record. Returns the number of frames.
 */
size_t modules_locate(void *const *addresses, size_t count, uint64_t *frames);
void modules_forked(void);

#endif

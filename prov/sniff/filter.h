/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_SNIFF_FILTER_H
#define PROV_SNIFF_FILTER_H

/* FI_SNIFF_FILTER applies the match terms of the rule language (src/rules) to frames. */

#include <fiscope/hook.h>

#include "src/capture/frame.h"

/* Returns nonzero, after a warning, if the terms cannot be used. */
int filter_start(const char *terms);
/* obj is the frame's endpoint, or else its completion queue. */
bool filter_passes(struct frame_header header, const struct fiscope_obj *obj, uint64_t time);

#endif

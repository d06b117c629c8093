/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_API_H
#define PROV_STEER_API_H

/* Answers fi_open_ops() with steer's interface; see fiscope_steer(3). */

#include <fiscope/hook.h>

enum fiscope_verdict api_open(struct fiscope_op *op);

#endif

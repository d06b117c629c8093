/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_CLASSIFY_H
#define PROV_CORE_CLASSIFY_H

/* This file works out who a transfer is with, and whether and how it will complete. */

#include "prov/core/endpoint.h"

/* Sets op->peer, and returns the transfer's struct kind (kinds.h) with key and totals unset. */
struct kind classify(struct fiscope_op *op);

#endif

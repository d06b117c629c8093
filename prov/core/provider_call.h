/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_PROVIDER_CALL_H
#define PROV_CORE_PROVIDER_CALL_H

#include "prov/core/obj.h"

/* Calls the provider's own function with the arguments in op. */
ssize_t call_provider(const struct fiscope_op *op);

/* Returns the provider's current function for a transfer. */
table_slot provider_slot(const struct obj *ep, enum fiscope_op_code code);

#endif

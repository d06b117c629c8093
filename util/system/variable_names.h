/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_SYSTEM_VARIABLE_NAMES_H
#define UTIL_SYSTEM_VARIABLE_NAMES_H

/* Knows the FI_ variables of fiscope and of every libfabric, whatever it was built with. */

#include "src/base/base.h"

bool variable_is_known(const char *name);
bool variable_is_fiscopes(const char *name);
/* Returns the known name of which this one is probably a misspelling, or NULL. */
const char *variable_meant_by(const char *name);
/* Returns the rest of a name that starts with a provider's prefix, as in FI_OFI_RXM_, or NULL. */
const char *variable_after_provider(const char *name, const char *provider);
/* Returns whether the name belongs to any provider in a stack such as "tcp;ofi_rxm". */
bool variable_is_of(const char *name, const char *providers);

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_SYSTEM_VARIABLE_NAMES_H
#define UTIL_SYSTEM_VARIABLE_NAMES_H

/* The names of FI_ variables: fiscope's, and those of any libfabric, whatever it was built with. */

#include "src/base/base.h"

bool variable_is_known(const char *name);
bool variable_is_fiscopes(const char *name);
/* The known name that an unknown one is a slip for, or NULL. */
const char *variable_meant_by(const char *name);
/* What follows FI_PROVIDER_ in the name, for one provider such as "ofi_rxm"; else NULL. */
const char *variable_after_provider(const char *name, const char *provider);
/* Whether it is of any provider in a stack such as "tcp;ofi_rxm". */
bool variable_is_of(const char *name, const char *providers);

#endif

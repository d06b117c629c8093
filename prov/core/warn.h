/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_WARN_H
#define PROV_CORE_WARN_H

#include <stdbool.h>

void warn_no_memory(void);
bool memory_was_short(void);

#endif

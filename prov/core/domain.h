/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_DOMAIN_H
#define PROV_CORE_DOMAIN_H

#include "prov/core/obj.h"

extern const struct obj_class domain_class;

#endif

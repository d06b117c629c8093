/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_FABRIC_H
#define PROV_CORE_FABRIC_H

#include "prov/core/obj.h"

int fabric_interpose(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *hooked);
/* Decides, at a fabric's first call, whether it is the application's or a stacked provider's. */
void fabric_classify(struct obj *obj);

#endif

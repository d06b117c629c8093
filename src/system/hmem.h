/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_SYSTEM_HMEM_H
#define SRC_SYSTEM_HMEM_H

#include <fiscope/hook.h>

/* Returns the kind of memory that a call registers. Only fi_mr_regattr() can name a device's. */
static inline enum fi_hmem_iface registration_iface(const struct fiscope_op *op)
{
	const struct fiscope_obj *fabric = op->obj;

	if (op->code != FISCOPE_OP_MR_REGATTR || !op->mr_attr)
		return FI_HMEM_SYSTEM;
	while (fabric->parent)
		fabric = fabric->parent;
	/* struct fi_mr_attr has no iface before API version 1.10. */
	if (((const struct fid_fabric *)(const void *)fabric->fid)->api_version < FI_VERSION(1, 10))
		return FI_HMEM_SYSTEM;
	return op->mr_attr->iface;
}

#endif

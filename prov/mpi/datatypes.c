/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/datatypes.h"

#include <stdlib.h>

#include "prov/mpi/queries.h"

struct table datatypes;

uint64_t datatypes_learn(uintptr_t handle, bool is_valid)
{
	struct datatype *datatype;
	uint64_t size;

	if (handle == abi.datatype_null || !(is_valid || (layer.has_world && abi_can_size(handle))))
		return SIZE_UNKNOWN;
	size = query_type_size(handle);
	datatype = layer_allocate(sizeof(*datatype));
	if (datatype && table_add(&datatypes, &datatype->node, handle))
		datatype->size = size;
	else
		free(datatype);
	return size;
}

void datatypes_forget(uintptr_t handle)
{
	struct datatype *datatype = table_find(&datatypes, handle);

	if (datatype)
		table_remove(&datatypes, &datatype->node);
	free(datatype);
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/wrappers.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "prov/mpi/intercept.h"
#include "src/system/interpose.h"

static mpi_wrapper *const wrappers[MPI_CALL_COUNT][FORM_COUNT] = {
	{ NULL },
#define MPI_CALL(name, ...) { wrap_##name },
#define MPI_CALL_C(name, ...) { wrap_##name, wrap_##name##_c },
#include "src/record/mpi_calls.def"
};

/*
 * Both the MPI_ and the PMPI_ name lead to the wrapper. It therefore sits below the Fortran
 * bindings and any other PMPI tool, which still see the job's own arguments and return addresses.
 */
static size_t bind(const struct dl_phdr_info *library, enum mpi_call code, enum form form,
		   struct interposition *list)
{
	size_t count = 0;
	char name[64];

	snprintf(name, sizeof(name), "P%s%s", mpi_calls[code].name, form == FORM_LARGE ? "_c" : "");
	*(void **)&originals[code][form] = module_address_of(library, name);
	for (size_t skipped = 0; originals[code][form] && skipped <= 1; skipped++) {
		list[count] =
			(struct interposition){ .symbol = module_symbol(library, name + skipped),
						.wrapper = (void *)wrappers[code][form] };
		count += !!list[count].symbol;
	}
	return count;
}

int wrappers_install(const struct dl_phdr_info *library)
{
	struct interposition *list = calloc(2 * FORM_COUNT * MPI_CALL_COUNT, sizeof(*list));
	size_t count = 0;
	int error;

	if (!list)
		return -ENOMEM;
	for (enum mpi_call code = 0; code < MPI_CALL_COUNT; code++)
		for (enum form form = 0; form < FORM_COUNT && wrappers[code][form]; form++)
			count += bind(library, code, form, list + count);
	error = interpose(library, list, count);
	free(list);
	return error;
}

bool wrappers_are_installed(const struct dl_phdr_info *library)
{
	return module_address_of(library, "PMPI_Init") == (void *)wrap_Init;
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * One wrapper for each form of each row of mpi_calls.def. MPI's arguments are all integers and
 * pointers, which x86-64 and aarch64 pass in whole registers and stack slots, so one type fits all.
 */

#include "prov/mpi/wrappers.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "prov/mpi/handlers.h"
#include "prov/mpi/intercept.h"
#include "prov/mpi/lifetime.h"
#include "src/system/interpose.h"

enum form { FORM_PLAIN, FORM_LARGE, FORM_COUNT };

static struct function functions[MPI_CALL_COUNT][FORM_COUNT];

static const struct handler handlers[MPI_KIND_COUNT] = {
	[MPI_KIND_INIT] = { init_begin, init_end },
	[MPI_KIND_FINALIZE] = { finalize_begin, finalize_end },
	[MPI_KIND_ABORT] = { abort_begin, NULL },
	[MPI_KIND_MESSAGE] = { message_begin, message_end },
	[MPI_KIND_PROBE] = { probe_begin, probe_end },
	[MPI_KIND_START] = { NULL, start_end },
	[MPI_KIND_COMPLETION] = { completion_begin, completion_end },
	[MPI_KIND_CANCEL] = { NULL, cancel_end },
	[MPI_KIND_REQUEST_FREE] = { request_free_begin, NULL },
	[MPI_KIND_COLLECTIVE] = { collective_begin, collective_end },
	[MPI_KIND_NAME] = { NULL, name_end },
	[MPI_KIND_DATATYPE] = { datatype_begin, datatype_end },
	[MPI_KIND_ONE_SIDED] = { one_sided_begin, one_sided_end },
	[MPI_KIND_EPOCH] = { epoch_begin, epoch_end },
	[MPI_KIND_FILE_ACCESS] = { file_access_begin, file_access_end },
};

/* The stack may end before an argument that the call does not have. */
#define IF_PASSED(letters, n) (sizeof(letters) > n ? a##n : 0)

#define WRAPPER(wrapper, name, form, letters)                                                     \
	static int wrapper(uintptr_t a1, uintptr_t a2, uintptr_t a3, uintptr_t a4, uintptr_t a5,  \
			   uintptr_t a6, uintptr_t a7, uintptr_t a8, uintptr_t a9, uintptr_t a10, \
			   uintptr_t a11, uintptr_t a12, uintptr_t a13)                           \
	{                                                                                         \
		uintptr_t arguments[1 + MOST_ARGUMENTS] = { 0,                                    \
							    a1,                                   \
							    a2,                                   \
							    a3,                                   \
							    a4,                                   \
							    a5,                                   \
							    a6,                                   \
							    IF_PASSED(letters, 7),                \
							    IF_PASSED(letters, 8),                \
							    IF_PASSED(letters, 9),                \
							    IF_PASSED(letters, 10),               \
							    IF_PASSED(letters, 11),               \
							    IF_PASSED(letters, 12),               \
							    IF_PASSED(letters, 13) };             \
                                                                                                  \
		return intercept(&functions[CALL_##name][form], arguments,                        \
				 (uintptr_t)__builtin_return_address(0));                         \
	}

#define MPI_CALL(name, kind, traits, letters) WRAPPER(wrap_##name, name, FORM_PLAIN, letters)
#define MPI_CALL_C(name, kind, traits, letters) \
	MPI_CALL(name, kind, traits, letters) WRAPPER(wrap_##name##_c, name, FORM_LARGE, letters)
#include "src/record/mpi_calls.def"

static mpi_function *const wrappers[MPI_CALL_COUNT][FORM_COUNT] = {
	{ NULL },
#define MPI_CALL(name, ...) { wrap_##name },
#define MPI_CALL_C(name, ...) { wrap_##name, wrap_##name##_c },
#include "src/record/mpi_calls.def"
};

static struct function describe(enum mpi_call code, enum form form)
{
	const struct mpi_call_info *info = &mpi_calls[code];
	const char *object = strpbrk(info->arguments, "cwfCWF");
	const char *creation = strpbrk(info->arguments, "XYZ");
	struct function function = { .handler = handlers[info->kind],
				     .code = (uint16_t)code,
				     .traits = (uint16_t)info->traits,
				     .kind = (uint8_t)info->kind,
				     .is_large = form == FORM_LARGE,
				     .object = object ? (uint8_t)*object : 0,
				     .creation = creation ? (uint8_t)*creation : 0 };

	for (size_t i = 0; info->arguments[i]; i++)
		function.places[info->arguments[i] - ARG_FIRST] = (uint8_t)(i + 1);
	return function;
}

/*
 * Both of a function's names lead to the wrapper. It so lies beneath the Fortran bindings and any other
 * PMPI tool, which go on seeing the job's own arguments and return addresses.
 */
static size_t bind(const struct dl_phdr_info *library, enum mpi_call code, enum form form,
		   struct interposition *list)
{
	size_t count = 0;
	char name[64];

	snprintf(name, sizeof(name), "P%s%s", mpi_calls[code].name, form == FORM_LARGE ? "_c" : "");
	functions[code][form] = describe(code, form);
	*(void **)&functions[code][form].original = module_address_of(library, name);
	for (size_t skipped = 0; functions[code][form].original && skipped <= 1; skipped++) {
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

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_LIBRARIES_H
#define UTIL_MODEL_LIBRARIES_H

/* The libraries that stand between a user's code and libfabric, and what their calls are named. */

#include "src/record/mpi_calls.h"

/* Each list holds prefixes, between spaces. */
struct library {
	const char *name;
	const char *modules; /* of file names */
	const char *internals; /* of functions, for a library that is linked statically */
	const char *entries; /* of the functions that users call, in any letter case */
	const char *spelling; /* replaces the entry's prefix, if it has several */
};

enum call_role {
	CALL_PLAIN,
	CALL_SEND,
	CALL_RECEIVE,
	CALL_PROBE,
	CALL_COLLECTIVE,
	CALL_START_UP,
	CALL_SHUTDOWN
};

extern const struct library *const mpi_library;

/* Whose code this is, or NULL. Either name may be NULL. */
const struct library *library_of(const char *module, const char *function);
/* The C runtime and libfabric, which are neither the user's code nor a library of ours to name. */
bool is_system_code(const char *module, const char *function);
bool is_system_header(const char *path);
/* The MPI layer's wrappers, which are on the stack of a libfabric call beneath MPI. */
bool is_fiscope_code(const char *module);
/* The Python interpreter, mpi4py, and the code that Cython generates. The function may be NULL. */
bool is_python(const char *path, const char *function);
/* The call as its manual names it, for the caller to free; NULL if the function is no entry. */
char *library_call(const struct library *library, const char *function);
enum call_role call_role(const char *call);
/* The recorded call that a function of any binding stands for, or CALL_NONE. It may be NULL. */
enum mpi_call mpi_call_named(const char *function);

#endif

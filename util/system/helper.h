/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_SYSTEM_HELPER_H
#define UTIL_SYSTEM_HELPER_H

/*
 * The command links the C runtime alone, so that it starts on a bare compute node. What needs
 * another library is a helper program, libexec/fiscope/fiscope-NAME.
 *
 * A problem is one line that names the cause, for the caller to free.
 */

/*
 * Runs a helper and returns its output, for the caller to free, or NULL and a problem.
 * args, which end in NULL, and input may be NULL.
 */
char *helper_output(const char *name, const char *const *args, const char *input, char **problem);

/*
 * Hands a command, whose name is argv[0], over to the helper of that name.
 * Returns only if that cannot run on this host, with the problem.
 */
char *helper_exec(char *const *argv);

#endif

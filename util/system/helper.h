/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_SYSTEM_HELPER_H
#define UTIL_SYSTEM_HELPER_H

/*
 * The fiscope command links only the C runtime, so that it starts on a bare compute node. Code that
 * needs another library is in a helper program, libexec/fiscope/fiscope-NAME. On failure these
 * functions give a "problem": one line that names the cause, for the caller to free.
 */

/*
 * Runs a helper and returns its output, for the caller to free, or NULL and a problem. args ends in
 * NULL. Both args and input may be NULL.
 */
char *helper_output(const char *name, const char *const *args, const char *input, char **problem);

/*
 * Executes the helper that is named by argv[0]. It returns, with the problem, only if the helper
 * cannot run on this host.
 */
char *helper_exec(char *const *argv);

#endif

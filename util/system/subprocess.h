/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_SYSTEM_SUBPROCESS_H
#define UTIL_SYSTEM_SUBPROCESS_H

/* Runs a program, or a function, in a child process, and collects what it wrote. */

#include "src/base/base.h"

struct subprocess {
	const char *const *argv; /* up to NULL; the program is looked for on PATH */
	/* In place of argv. Its output is what it writes to fd, and its stdout counts as errors. */
	void (*function)(int fd, const void *arg);
	const void *arg;
	const char *input; /* optional, like the next */
	const char *variable; /* "NAME=value", for its environment */
	unsigned int patience_s; /* after which it is killed; 0 for ever */
};

struct subprocess_result {
	int status; /* its exit status; -1 if it was killed, or could not be made */
	char *output; /* never NULL, like the next */
	char *errors; /* its standard error, or why the status is -1 */
};

/* The status of a program that is missing, or that lacks a shared library. */
#define SUBPROCESS_NOT_FOUND 127

struct subprocess_result subprocess_run(const struct subprocess *subprocess);
void subprocess_result_free(struct subprocess_result *result);
/* The output, for the caller to free, or NULL unless the status is 0. */
char *subprocess_output(const struct subprocess *subprocess);

#endif

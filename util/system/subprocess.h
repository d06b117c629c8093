/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_SYSTEM_SUBPROCESS_H
#define UTIL_SYSTEM_SUBPROCESS_H

/* Runs a program, or a function, in a child process, and collects what it wrote. */

#include "src/base/base.h"

struct subprocess {
	const char *const *argv; /* This ends in NULL. The program is searched for on PATH. */
	/*
	 * This runs in place of argv. Its output is what it writes to fd, and its stdout counts as
	 * errors.
	 */
	void (*function)(int fd, const void *arg);
	const void *arg;
	const char *input; /* input and variable may be NULL. */
	const char *variable; /* This "NAME=value" is added to the environment. */
	unsigned int timeout_s; /* The child is killed after this long, or never if 0. */
};

struct subprocess_result {
	int status; /* This is the exit status, or -1 if the child was killed or did not start. */
	char *output; /* output and errors are never NULL. */
	char *errors; /* This is its stderr, or the reason for a status of -1. */
};

/* A program that is missing, or that lacks a shared library, gives this status. */
#define SUBPROCESS_NOT_FOUND 127

struct subprocess_result subprocess_run(const struct subprocess *subprocess);
void subprocess_result_free(struct subprocess_result *result);
/* Returns the output, for the caller to free, or NULL unless the status is 0. */
char *subprocess_output(const struct subprocess *subprocess);

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_COMMAND_COMMAND_H
#define UTIL_COMMAND_COMMAND_H

#include <getopt.h>

#include "src/base/base.h"
#include "util/command/memory.h"

enum { EXIT_USAGE = 2 };

struct command {
	const char *name;
	/*
	 * This is the line in 'fiscope --help'. It is NULL in a helper program, a separate
	 * executable that fiscope runs.
	 */
	const char *summary;
	const char *usage; /* This is the whole text of --help. */
	int (*main)(int argc, char **argv); /* argv[0] is the command's name. */
	const char *missing_package; /* A build without the feature sets this in place of main. */
	struct command *next;
};

void command_register(struct command *command);

#define COMMAND(...)                                                    \
	__attribute__((constructor)) static void register_command(void) \
	{                                                               \
		static struct command command = { __VA_ARGS__ };        \
		command_register(&command);                             \
	}

/* Works like getopt_long(), but answers --help, and exits on an unknown or incomplete option. */
int next_option(int argc, char **argv, const char *letters, const struct option *options);

/* Prints the message and how to get help, and exits with EXIT_USAGE. */
_Noreturn void usage_error(const char *format, ...) PRINTF(1, 2);

#endif

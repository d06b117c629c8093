/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Registers the commands that a helper program implements entirely. */

#include <stdlib.h>

#include "src/text/text.h"
#include "util/command/command.h"
#include "util/system/helper.h"

static int hand_over(int argc UNUSED, char **argv)
{
	char *problem = helper_exec(argv);

	say("'fiscope %s' cannot run here: %s", argv[0], problem);
	say("install what is missing, or use a host like the one that fiscope was built on");
	free(problem);
	return EXIT_FAILURE;
}

static struct command commands[] = {
	{ .name = "capture", .summary = "capture a RoCE port's wire frames" },
	{ .name = "timeline", .summary = "turn an LTTng trace into a timeline for Perfetto" },
};

__attribute__((constructor)) static void register_commands(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		commands[i].main = hand_over;
		command_register(&commands[i]);
	}
}

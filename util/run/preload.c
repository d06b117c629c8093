/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Preloads a library that loads the perf hook, for ranks whose MPI never loads libfabric. */

#include <stdlib.h>
#include <string.h>

#include "src/job/preload.h"
#include "src/job/settings.h"
#include "src/text/text.h"
#include "util/run/run.h"
#include "util/system/install.h"

#define VARIABLE "LD_PRELOAD"

/* The user's libraries stay first, as a sanitizer's runtime must. */
static char *appended(const char *users, const char *ours)
{
	if (!users || !*users || users[strlen(users) - 1] == '=')
		return must_format("%s%s", users ? users : "", ours);
	return must_format(strstr(users, ours) ? "%s" : "%s:%s", users, ours);
}

static void export_appended(struct run *run, const char *name, const char *ours)
{
	char *value = appended(getenv(name), ours);

	run_export(run, name, value);
	free(value);
}

/* Returns whether the word is an assignment that follows env(1), or a launcher's -x or -env. */
static bool follows_exporter(char *const *command, char *const *word)
{
	while (word > command && strchr(word[-1], '='))
		word--;
	return word > command &&
	       text_list_find("-x|-env|-genv|--env|env", '|', basename(word[-1])) >= 0;
}

/* A command that sets LD_PRELOAD for its ranks would otherwise drop our library. */
static void extend_in_command(char **command, const char *path)
{
	for (char **word = command; *word; word++) {
		if (!follows_exporter(command, word))
			continue;
		if (!strncmp(*word, VARIABLE "=", strlen(VARIABLE "=")))
			*word = appended(*word, path);
		else if (!strcmp(*word, VARIABLE) && word[1] && *word[-1] == '-' &&
			 strstr(word[-1], "env"))
			word[1] = appended(word[1], path);
	}
}

static int prepare(struct run *run, const struct run_option *options UNUSED)
{
	char *wanted = must_format("%s/../fiscope/preload.so", install_hook_dir());
	char *path = setting_value(SETTING_PERF_MPI) ? realpath(wanted, NULL) : NULL;

	if (path && strpbrk(path, " :")) {
		say(VARIABLE " cannot name %s, whose path has a space or a colon; MPI's calls are "
			     "recorded only if it uses libfabric",
		    path);
	} else if (path) {
		export_appended(run, VARIABLE, path);
		export_appended(run, "ASAN_OPTIONS", ASAN_ALLOWS_PRELOADS);
		extend_in_command(run->command, path);
	}
	free(path);
	free(wanted);
	return 0;
}

RUN_STEP(.prepare = prepare)

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/system/helper.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/text/text.h"
#include "util/command/memory.h"
#include "util/system/install.h"
#include "util/system/subprocess.h"

#define MISSING_LIBRARY "error while loading shared libraries: "

/* The caller frees the list, and its first word. */
static const char **command_line(const char *name, const char *const *args)
{
	const char **argv = NULL;
	size_t count = 0;

	*PUSH(argv, count) = must_format("%s/fiscope-%s", install_helper_dir(), name);
	while (args && *args)
		*PUSH(argv, count) = *args++;
	*PUSH(argv, count) = NULL;
	return argv;
}

static char *problem_of(const char *path, const struct subprocess_result *result)
{
	const char *library = strstr(result->errors, MISSING_LIBRARY), *text = result->errors;
	char *problem;

	if (library) {
		library += strlen(MISSING_LIBRARY);
		problem = must_format("%s needs %.*s, which this host lacks", path,
				      (int)strcspn(library, ":\n"), library);
	} else if (*text) {
		text += strncmp(text, "fiscope: ", strlen("fiscope: ")) ? 0 : strlen("fiscope: ");
		problem = must_format("%.*s", (int)strcspn(text, "\n"), text);
	} else {
		problem = must_format("%s failed with status %d", path, result->status);
	}
	text_make_printable(problem);
	return problem;
}

char *helper_output(const char *name, const char *const *args, const char *input, char **problem)
{
	const char **argv = command_line(name, args);
	struct subprocess_result result =
		subprocess_run(&(struct subprocess){ .argv = argv, .input = input });

	*problem = result.status ? problem_of(argv[0], &result) : NULL;
	free((char *)argv[0]);
	free(argv);
	free(result.errors);
	if (!result.status)
		return result.output;
	free(result.output);
	return NULL;
}

char *helper_exec(char *const *argv)
{
	const char **line;
	char *problem;

	/* A trial run comes first, since after exec we could not explain a missing library. */
	free(helper_output(argv[0], (const char *const[]){ "--version", NULL }, NULL, &problem));
	if (problem)
		return problem;
	line = command_line(argv[0], (const char *const *)argv);
	execv(line[0], (char *const *)line);
	problem = must_format("cannot run %s: %s", line[0], strerror(errno));
	free((char *)line[0]);
	free(line);
	return problem;
}

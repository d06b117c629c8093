/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Implements 'fiscope run --rules FILE'. */

#include "util/rules/rules.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/job/settings.h"
#include "src/system/system.h"
#include "src/text/text.h"
#include "util/run/run.h"

static struct rule_file file;
static char *copy;

static int check(struct run *run, const struct run_option *options)
{
	const char *path = options[0].value;

	if (!path && run_has_hook(run, "steer"))
		path = setting_text(SETTING_STEER_RULES);
	if (!path)
		return 0;
	if (!rule_file_open(&file, path, false)) {
		say("the job was not started, because of the errors in its rules");
		return -1;
	}
	run_add_hook(run, "steer");
	return 0;
}

static int write_copy(const struct run *run)
{
	int error = -ETIMEDOUT;

	copy = must_format("%s/rules-XXXXXX", run->dir);
	if (run_dir_answers(run)) {
		int fd = mkostemp(copy, O_CLOEXEC);

		error = fd < 0 ? -errno : write_all(fd, file.bytes, file.len);
		if (fd >= 0)
			close(fd);
	}
	if (error)
		say("cannot copy the rules into %s: %s", run->dir, strerror(-error));
	return error;
}

/* Rules that came through a pipe cannot be read twice, so the ranks get a copy. */
static int prepare(struct run *run, const struct run_option *options UNUSED)
{
	char *path = file.is_stream || !file.bytes ? NULL : realpath(file.path, NULL);
	int error = file.bytes && !path ? write_copy(run) : 0;

	if (file.bytes && !error)
		run_export(run, settings[SETTING_STEER_RULES].name, path ? path : copy);
	free(path);
	rule_file_close(&file);
	return error;
}

static void finish(struct run *run)
{
	if (copy && run_dir_answers(run))
		unlink(copy);
	free(copy);
}

RUN_STEP(.options = { { "rules", "FILE", "flow rules to install; turns the steer hook on", NULL } },
	 .check = check, .prepare = prepare, .finish = finish)

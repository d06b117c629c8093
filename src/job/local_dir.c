/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/job/local_dir.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/job/settings.h"
#include "src/system/system.h"
#include "src/text/text.h"

bool local_dir_name(unsigned int candidate, char path[LOCAL_DIR_SIZE])
{
	const char *parents[] = { setting_text(SETTING_SCOPE_LOCAL_DIR), P_tmpdir };

	if (candidate >= ARRAY_SIZE(parents))
		return false;
	snprintf(path, LOCAL_DIR_SIZE, "%s/fiscope-%u", parents[candidate], geteuid());
	return true;
}

static int make(char path[LOCAL_DIR_SIZE])
{
	int error = private_dir_make(path);
	char absolute[PATH_MAX];

	if (error)
		return error;
	if (!realpath(path, absolute))
		return -errno;
	if (strlen(absolute) >= LOCAL_DIR_SIZE)
		return -ENAMETOOLONG;
	text_copy(path, LOCAL_DIR_SIZE, absolute);
	return 0;
}

int local_dir_make(char path[LOCAL_DIR_SIZE])
{
	int first_error = 0;

	for (unsigned int i = 0; local_dir_name(i, path); i++) {
		int error = make(path);

		if (!error)
			return 0;
		first_error = first_error ? first_error : error;
	}
	local_dir_name(0, path);
	return first_error;
}

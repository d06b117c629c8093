/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which job this process belongs to, and where its files go. */

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <fiscope/hook.h>

#include "src/job/launcher.h"
#include "src/job/settings.h"
#include "src/system/system.h"
#include "src/text/text.h"

static struct launcher launcher;
static struct fiscope_job job;
static char job_dir[PATH_MAX];

static void read_job(void)
{
	launcher_read(&launcher);
	job = (struct fiscope_job){ launcher.job, launcher.host, launcher.rank, launcher.size,
				    launcher.local_rank };
}

const struct fiscope_job *fiscope_job(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_job);
	return &job;
}

static void make_job_dir(void)
{
	const char *path = setting_text(SETTING_SCOPE_DIR);
	char name[NAME_MAX], below_parent[PATH_MAX];
	int error;

	if (!path) {
		const char *parent = setting_text(SETTING_SCOPE_PARENT_DIR);

		if (*fiscope_job()->id)
			snprintf(name, sizeof(name), "fiscope-%s", job.id);
		else
			snprintf(name, sizeof(name), "fiscope-%s-%d", job.host, getpid());
		text_make_file_name(name);
		snprintf(below_parent, sizeof(below_parent), "%s/%s", parent ? parent : ".", name);
		path = parent ? below_parent : name;
	}
	error = private_dir_make(path);
	if (!error && !realpath(path, job_dir))
		error = -errno;
	if (!error)
		return;
	job_dir[0] = '\0';
	fiscope_warn("no-job-directory",
		     "cannot use the job directory %s: %s; nothing is saved. "
		     "Set FI_SCOPE_DIR to a directory of your own",
		     path, private_dir_strerror(error));
}

const char *fiscope_job_dir(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, make_job_dir);
	return *job_dir ? job_dir : NULL;
}

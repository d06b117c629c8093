/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This file finds which job the process belongs to, and where its files go. */

#include "prov/core/job.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "prov/core/file_agent.h"
#include "src/job/launcher.h"
#include "src/job/settings.h"
#include "src/system/mounts.h"
#include "src/system/system.h"
#include "src/text/text.h"

static struct launcher launcher;
static struct fiscope_job job;
static char job_dir[PATH_MAX];
static bool is_shared, is_usable;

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

static void locate_job_dir(void)
{
	const char *path = setting_text(SETTING_SCOPE_DIR);
	char name[NAME_MAX];

	if (!path) {
		const char *parent = setting_text(SETTING_SCOPE_PARENT_DIR);

		if (*fiscope_job()->id)
			snprintf(name, sizeof(name), "fiscope-%s", job.id);
		else
			snprintf(name, sizeof(name), "fiscope-%s-%d", job.host, getpid());
		text_make_file_name(name);
		snprintf(job_dir, sizeof(job_dir), "%s/%s", parent ? parent : ".", name);
		path = job_dir;
	}
	is_shared = path_locate(path, job_dir);
}

const char *fiscope_shared_job_dir(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, locate_job_dir);
	return is_shared ? job_dir : NULL;
}

int fiscope_job_file(struct file_call *call)
{
	int ret = fiscope_shared_job_dir() ? file_agent_call(call) : -ENOSYS;

	return ret == -ENOSYS ? file_call_run(call) : ret;
}

static void make_job_dir(void)
{
	int error = JOB_FILE(FILE_MAKE_DIR, job_dir);

	is_usable = !error;
	if (error)
		fiscope_warn("no-job-directory", JOB_DIR_REFUSED, job_dir,
			     private_dir_strerror(error));
}

const char *fiscope_job_dir(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, make_job_dir);
	return is_usable ? job_dir : NULL;
}

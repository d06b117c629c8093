/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_JOB_H
#define PROV_CORE_JOB_H

/* How the core and fiscope's own hooks use the job directory without waiting on its server. */

#include <fiscope/hook.h>

#include "src/job/file_calls.h"

/* Where the job directory is if that is on a shared file system, or else NULL. It makes nothing. */
FISCOPE_API const char *fiscope_shared_job_dir(void);

/*
 * Makes the call, through an agent if the directory is shared. Unless the call is patient, it
 * waits for AGENT_TIMEOUT_NS at most, and then not at all until the agent has answered. A change
 * that is not waited for returns 0, and is made later, in its turn; a read returns -ETIMEDOUT.
 */
FISCOPE_API int fiscope_job_file(struct file_call *call);

#define JOB_FILE(file_verb, file_path, ...) \
	fiscope_job_file(                   \
		&(struct file_call){ .verb = (file_verb), .path = (file_path), __VA_ARGS__ })

#define JOB_DIR_REFUSED                                           \
	"cannot use the job directory %s: %s; nothing is saved. " \
	"Set FI_SCOPE_DIR to a directory of your own"

#endif

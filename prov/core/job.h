/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_JOB_H
#define PROV_CORE_JOB_H

/* These calls let the core and fiscope's hooks use the job directory without waiting on its server. */

#include <fiscope/hook.h>

#include "src/job/file_calls.h"

/* Returns the job directory's path if it is on a shared file system, or NULL. It creates nothing. */
FISCOPE_API const char *fiscope_shared_job_dir(void);

/*
 * Makes the call, through an agent process (src/job/agent.h) if the directory is shared. Unless
 * call->has_no_timeout is set, it waits for AGENT_TIMEOUT_NS at most, and after one timeout not at
 * all until the agent has answered. A change that is not waited for returns 0 and is made later, in
 * order. A read then returns -ETIMEDOUT.
 */
FISCOPE_API int fiscope_job_file(struct file_call *call);

#define JOB_FILE(file_verb, file_path, ...) \
	fiscope_job_file(                   \
		&(struct file_call){ .verb = (file_verb), .path = (file_path), __VA_ARGS__ })

#define JOB_DIR_REFUSED                                           \
	"cannot use the job directory %s: %s; nothing is saved. " \
	"Set FI_SCOPE_DIR to a directory of your own"

#endif

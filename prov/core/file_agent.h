/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_FILE_AGENT_H
#define PROV_CORE_FILE_AGENT_H

/*
 * This is the client of fiscope-agent (src/job/agent.h), which makes this process's calls on a
 * shared job directory.
 */

#include "src/job/file_calls.h"

/* Works as fiscope_job_file() does, or returns -ENOSYS if the process can have no agent. */
int file_agent_call(struct file_call *call);
/* After this, every call has a timeout. */
void file_agent_stop(void);
void file_agent_forked(void);

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_FILE_AGENT_H
#define PROV_CORE_FILE_AGENT_H

/* This process's end of the agent that makes its calls on a shared job directory. */

#include "src/job/file_calls.h"

/* As fiscope_job_file(). A process that can have no agent makes the call itself. */
int file_agent_call(struct file_call *call);
/* From now on no call is patient. */
void file_agent_stop(void);
void file_agent_forked(void);

#endif

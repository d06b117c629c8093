/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_JOB_AGENT_H
#define SRC_JOB_AGENT_H

/*
 * fiscope-agent is a small process that uses a shared job directory on the job's behalf. A thread
 * would not do: a process cannot end, or exec, while a stalled server holds one of its files.
 */

#include "src/base/base.h"

/* The longest that a thread of the job waits for an agent. */
#define AGENT_TIMEOUT_NS (2 * NS_PER_S)

/* fiscope-agent publish SPOOL: see src/record/publisher.h. */
#define AGENT_PUBLISH "publish"
/* fiscope-agent serve FD: see file_calls.h. */
#define AGENT_SERVE "serve"

/*
 * Starts one that is no child of this process, which gets no signal from it either. The agent
 * inherits fd, unless that is -1. Returns false if this process cannot have one.
 */
bool agent_start(const char *role, const char *argument, int fd);

#endif

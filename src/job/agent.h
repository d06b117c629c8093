/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_JOB_AGENT_H
#define SRC_JOB_AGENT_H

/*
 * fiscope-agent is a small process that uses a shared job directory on the job's behalf. A thread
 * would not do, since a process cannot exit or exec while a stalled server holds one of its files.
 */

#include "src/base/base.h"

/* A thread of the job waits at most this long for an agent. */
#define AGENT_TIMEOUT_NS (2 * NS_PER_S)

/*
 * 'fiscope-agent publish SPOOL' copies a node's profile records to the job directory; see
 * src/record/publisher.h.
 */
#define AGENT_PUBLISH "publish"
/* 'fiscope-agent serve FD' runs the file operations of file_calls.h. */
#define AGENT_SERVE "serve"

/*
 * Starts an agent, which is not a child of this process and sends it no SIGCHLD. The agent inherits
 * fd, unless that is -1. Returns false if this process cannot start one.
 */
bool agent_start(const char *role, const char *argument, int fd);

#endif

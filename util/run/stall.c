/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A job holds its allocation until 'fiscope run' exits, so that must not wait on a shared job
 * directory whose server has stalled.
 */

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/job/agent.h"
#include "src/system/descriptor.h"
#include "src/system/mounts.h"
#include "src/text/text.h"
#include "util/run/run.h"

/* The probe is a child that asks the server. Its exit closes the pipe. */
static struct {
	pid_t pid;
	int pipe;
} probe;

static bool start_probe(const char *dir)
{
	struct statx status;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return false;
	probe.pid = fork();
	if (!probe.pid) {
		fd_close_all_but(ends[1]);
		_exit(!!statx(AT_FDCWD, dir, AT_STATX_FORCE_SYNC, STATX_MTIME, &status));
	}
	close(ends[1]);
	probe.pipe = ends[0];
	if (probe.pid > 0)
		return true;
	close(probe.pipe);
	probe.pid = 0;
	return false;
}

bool run_dir_answers(const struct run *run)
{
	bool was_stalled = probe.pid;

	if (!was_stalled && (!dir_is_on_network(run->dir) || !start_probe(run->dir)))
		return true;
	if (!poll(&(struct pollfd){ .fd = probe.pipe }, 1,
		  was_stalled ? 0 : (int)(AGENT_TIMEOUT_NS / NS_PER_MS))) {
		if (!was_stalled && run->launcher.rank <= 0)
			say("%s does not answer; the job goes on, but is not watched meanwhile",
			    run->dir);
		return false;
	}
	close(probe.pipe);
	waitpid(probe.pid, NULL, 0);
	probe.pid = 0;
	return true;
}

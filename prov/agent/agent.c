/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This is fiscope-agent; see src/job/agent.h. It starts with every signal blocked, so that it
 * finishes its work when the job is told to end, and it exits by itself once the job has gone.
 */

#include "src/job/agent.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "src/job/file_calls.h"
#include "src/record/publisher.h"
#include "src/system/descriptor.h"
#include "src/system/system.h"

static bool receive(int socket, struct file_message *message, int fds[FILE_FD_COUNT])
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(FILE_FD_COUNT * sizeof(int))];
	struct msghdr header = { .msg_iov = &(struct iovec){ message, sizeof(*message) },
				 .msg_iovlen = 1,
				 .msg_control = control,
				 .msg_controllen = sizeof(control) };
	ssize_t len = recvmsg(socket, &header, 0);

	/*
	 * A client that exits with answers unread causes one ECONNRESET, but its calls are still
	 * queued.
	 */
	if (len < 0)
		len = recvmsg(socket, &header, 0);
	if (len <= 0 || header.msg_flags & MSG_CTRUNC || !CMSG_FIRSTHDR(&header))
		return false;
	message->path[sizeof(message->path) - 1] = '\0';
	memcpy(fds, CMSG_DATA(CMSG_FIRSTHDR(&header)), FILE_FD_COUNT * sizeof(int));
	return true;
}

static int run_call(const struct file_message *message, int memory)
{
	struct file_call call = { .verb = message->verb, .path = message->path };
	char *data;
	int ret;

	lseek(memory, 0, SEEK_SET);
	ret = read_all(memory, SSIZE_MAX, &data, &call.len);
	if (ret)
		return ret;
	call.data = data;
	ret = file_call_run(&call);
	/* The result is written to the same memory file, after the call's data. */
	if (call.result)
		ret = write_all(memory, call.result, call.result_len);
	free(call.result);
	free(data);
	/* FILE_HOLD returns a descriptor, which stays open in the agent; the client gets 0. */
	return ret > 0 && call.verb == FILE_HOLD ? 0 : ret;
}

static void serve(int socket)
{
	struct file_message message;
	int fds[FILE_FD_COUNT];

	while (receive(socket, &message, fds)) {
		int ret = run_call(&message, fds[FILE_FD_DATA]);

		send(socket, "", 1, MSG_DONTWAIT);
		write_all(fds[FILE_FD_RETURN], &ret, sizeof(ret));
		close(fds[FILE_FD_DATA]);
		close(fds[FILE_FD_RETURN]);
	}
}

/*
 * A spool is a node-local directory of a job's records (src/record/spool.h). A second process
 * copies out those that other jobs left behind, since their job directories may be stalled.
 */
static void publish(char *spool)
{
	signal(SIGCHLD, SIG_IGN);
	if (fork() != 0) {
		publisher_run(spool, PUBLISH_UNTIL_EMPTY);
		return;
	}
	*strrchr(spool, '/') = '\0';
	publisher_sweep(spool);
}

int main(int argc, char **argv)
{
	bool serves = argc == 3 && !strcmp(argv[1], AGENT_SERVE);
	bool publishes = argc == 3 && !strcmp(argv[1], AGENT_PUBLISH) && *argv[2] == '/';
	int socket = serves ? (int)strtol(argv[2], NULL, 10) : -1;

	if (!serves && !publishes) {
		fputs("fiscope-agent is for fiscope's hooks to run\n", stderr);
		return EXIT_FAILURE;
	}
	/* A launcher must not wait for us on the job's pipes, nor kill us with the job's group. */
	setsid();
	fd_close_all_but(socket);
	if (chdir("/"))
		return EXIT_FAILURE;
	if (serves)
		serve(socket);
	else
		publish(argv[2]);
	return EXIT_SUCCESS;
}

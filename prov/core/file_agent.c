/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The agent is a separate process that makes file calls for this one; see src/job/agent.h. */
#include "prov/core/file_agent.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "src/job/agent.h"
#include "src/system/descriptor.h"
#include "src/system/sandbox.h"
#include "src/system/signals.h"
#include "src/system/system.h"

#define POLL_MS 100

static struct agent {
	/* The lock guards the socket. Nobody holds it while waiting for the agent. */
	pthread_mutex_t lock;
	struct owned_fd socket;
	bool is_impossible;
	bool is_stalled; /* A call has timed out, and the agent has not answered since. */
	bool is_exiting;
} agent = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void start(void)
{
	char number[16];
	int ends[2];

	owned_fd_close(&agent.socket);
	STORE(agent.is_stalled, false);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return;
	snprintf(number, sizeof(number), "%d", ends[1]);
	if (owned_fd_adopt(&agent.socket, ends[0]) >= 0 &&
	    !agent_start(AGENT_SERVE, number, ends[1])) {
		owned_fd_close(&agent.socket);
		agent.is_impossible = true;
	}
	close(ends[1]);
}

/* Takes note of the agent's answers. Returns false if it has gone, or the job closed its socket. */
static bool is_there(void)
{
	ssize_t len;
	char byte;

	if (!owned_fd_is_intact(&agent.socket))
		return false;
	while ((len = recv(agent.socket.number, &byte, 1, MSG_DONTWAIT)) > 0)
		STORE(agent.is_stalled, false);
	return len && errno == EAGAIN;
}

static int send_message(const struct file_call *call, const int fds[FILE_FD_COUNT])
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(FILE_FD_COUNT * sizeof(int))] = "";
	uint32_t verb = call->verb;
	struct iovec message[] = { { &verb, sizeof(verb) },
				   { (char *)call->path, strlen(call->path) + 1 } };
	struct msghdr header = { .msg_iov = message,
				 .msg_iovlen = ARRAY_SIZE(message),
				 .msg_control = control,
				 .msg_controllen = sizeof(control) };
	struct cmsghdr *rights = CMSG_FIRSTHDR(&header);

	*rights = (struct cmsghdr){ .cmsg_len = CMSG_LEN(FILE_FD_COUNT * sizeof(int)),
				    .cmsg_level = SOL_SOCKET,
				    .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), fds, FILE_FD_COUNT * sizeof(int));
	return sendmsg(agent.socket.number, &header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

/* Each call in progress has its own descriptors, so that threads wait independently. */
struct exchange {
	struct owned_fd memory;
	struct owned_fd answer;
};

static int send_call(const struct file_call *call, struct exchange *exchange)
{
	int fds[FILE_FD_COUNT], ends[2], error;

	if (!within_file_size_limit(call->len))
		return -EFBIG;
	fds[FILE_FD_DATA] = owned_fd_adopt(&exchange->memory, memfd_create("fiscope", MFD_CLOEXEC));
	error = fds[FILE_FD_DATA] < 0 ? fds[FILE_FD_DATA] :
					write_all(fds[FILE_FD_DATA], call->data, call->len);
	if (error)
		return error;
	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	fds[FILE_FD_RETURN] = ends[1];
	error = owned_fd_adopt(&exchange->answer, ends[0]);
	if (error >= 0)
		error = send_message(call, fds);
	close(ends[1]);
	return error;
}

static bool has_no_timeout(const struct file_call *call)
{
	return call->has_no_timeout && !LOAD(agent.is_exiting);
}

/*
 * Returns -ENOSYS if there can be no agent. Signals are deferred while the lock is held, since a
 * handler may call exit(), which makes file calls too.
 */
static int begin(const struct file_call *call, struct exchange *exchange)
{
	struct deferral signals;
	int error;

	signals_defer(&signals);
	pthread_mutex_lock(&agent.lock);
	if (!agent.is_impossible && !is_there())
		start();
	if (!agent.socket.number)
		error = agent.is_impossible ? -ENOSYS : -EMFILE;
	else if (LOAD(agent.is_stalled) && file_verb_reads(call->verb) && !has_no_timeout(call))
		error = -ETIMEDOUT;
	else
		error = send_call(call, exchange);
	pthread_mutex_unlock(&agent.lock);
	signals_resume(&signals);
	return error;
}

static bool await_answer(const struct file_call *call, const struct exchange *exchange)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + AGENT_TIMEOUT_NS;
	struct pollfd answer = { .fd = exchange->answer.number, .events = POLLIN };

	while (has_no_timeout(call) || !LOAD(agent.is_stalled)) {
		if (poll(&answer, 1, POLL_MS) > 0 || !owned_fd_is_intact(&exchange->answer))
			return true;
		if (clock_ns(CLOCK_MONOTONIC) >= deadline)
			STORE(agent.is_stalled, true);
	}
	return false;
}

static int finish(struct file_call *call, const struct exchange *exchange)
{
	int memory = exchange->memory.number, ret;

	if (!await_answer(call, exchange))
		return file_verb_reads(call->verb) ? -ETIMEDOUT : 0;
	if (!owned_fd_is_intact(&exchange->answer) ||
	    read(exchange->answer.number, &ret, sizeof(ret)) != sizeof(ret))
		return -EIO;
	if (ret || call->verb != FILE_READ_OWN)
		return ret;
	if (!owned_fd_is_intact(&exchange->memory) || lseek(memory, (off_t)call->len, SEEK_SET) < 0)
		return -EIO;
	return read_all(memory, SSIZE_MAX, &call->result, &call->result_len);
}

int file_agent_call(struct file_call *call)
{
	struct exchange exchange = { 0 };
	int ret = is_sandboxed() ? -ENOSYS : begin(call, &exchange);

	if (!ret)
		ret = finish(call, &exchange);
	owned_fd_close(&exchange.memory);
	owned_fd_close(&exchange.answer);
	return ret;
}

void file_agent_stop(void)
{
	STORE(agent.is_exiting, true);
}

/* The parent's agent must end with the parent. */
void file_agent_forked(void)
{
	owned_fd_close(&agent.socket);
	agent = (struct agent){ .lock = PTHREAD_MUTEX_INITIALIZER };
	file_calls_forked();
}

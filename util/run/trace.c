/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Implements 'fiscope run --hooks trace'. We fork a recorder process, outside the job's process
 * group. It joins the LTTng session that the job's ranks on this node share, and leaves it when we
 * exit, so that even SIGKILL from a launcher leaves nothing behind.
 */

#include "util/run/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/base/map.h"
#include "src/record/reader.h"
#include "src/system/system.h"
#include "src/text/text.h"
#include "util/command/quantity.h"

/* This file in recording.home shows that the session has started. */
#define RECORDS "records"
/* lttng-ust's default of 3 s is too short when every rank of a node registers at once. */
#define REGISTER_TIMEOUT_MS "30000"

enum { OPTION_BUFFER, OPTION_RELAY, OPTION_SNAPSHOT };

/* The recorder sends this once it has joined. */
struct readiness {
	bool records;
	bool own_daemon; /* fiscope started the session daemon. */
	char private_home[PATH_MAX]; /* This is empty if the job finds the daemon by itself. */
};

static struct recording recording;
static pid_t recorder;
static int line_to_recorder;

static void join(struct readiness *readiness)
{
	char name[16];
	int first;

	snprintf(name, sizeof(name), "%08" PRIx32, recording.mark);
	first = share_join(&recording.home, name);
	if (first < 0)
		return;
	if (daemon_acquire(&recording, first) && first && session_start(&recording))
		share_put(&recording.home, RECORDS, "");
	readiness->records = share_has(&recording.home, RECORDS);
	readiness->own_daemon = daemon_is_ours(&recording);
	if (daemon_is_private(&recording))
		TEXT_COPY(readiness->private_home, recording.home.path);
	if (first && !readiness->records)
		say("the job runs without a trace");
	share_admit(&recording.home);
}

static void leave(void)
{
	bool last = share_leave(&recording.home);

	if (last && share_has(&recording.home, RECORDS))
		session_finish(&recording);
	daemon_release(&recording, last);
	if (last)
		share_remove(&recording.home);
}

/* A daemon must not keep the launcher's pipes and sockets open. */
static void keep_descriptors_from_tools(void)
{
	int null = open("/dev/null", O_RDWR);

	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	for (int fd = STDERR_FILENO + 1; fd < FD_SETSIZE; fd++)
		fcntl(fd, F_SETFD, FD_CLOEXEC);
}

static _Noreturn void record_until_closed(int line)
{
	struct readiness readiness = { 0 };
	char is_detached = false;

	setsid();
	signal(SIGPIPE, SIG_IGN);
	keep_descriptors_from_tools();
	join(&readiness);
	write_all(line, &readiness, sizeof(readiness));
	while (read(line, &is_detached, sizeof(is_detached)) < 0 && errno == EINTR)
		;
	/* A launcher would wait for as long as the recorder keeps its stderr open. */
	if (is_detached)
		dup2(STDOUT_FILENO, STDERR_FILENO);
	if (recording.home.path)
		leave();
	_exit(EXIT_SUCCESS);
}

static int check(struct run *run, const struct run_option *options)
{
	static const struct quantity buffer_sizes = { "a size from 64k to 16g", QUANTITY_BYTES,
						      64ULL << 10, 16ULL << 30 };

	recording.relay = options[OPTION_RELAY].value;
	recording.snapshot = options[OPTION_SNAPSHOT].value;
	if (options[OPTION_BUFFER].value)
		recording.buffer_size =
			parse_quantity("trace-buffer", options[OPTION_BUFFER].value, buffer_sizes);
	if (recording.relay && strncmp(recording.relay, "net://", strlen("net://")) != 0 &&
	    strncmp(recording.relay, "net6://", strlen("net6://")) != 0)
		usage_error("--trace-relay takes net://HOST[:PORT:PORT], not '%s'",
			    recording.relay);
	if (recording.relay || recording.snapshot || recording.buffer_size)
		run_add_hook(run, "trace");
	return 0;
}

static void lead_job_to_recording(struct run *run, const struct readiness *readiness)
{
	char mark[16];

	snprintf(mark, sizeof(mark), "%" PRIu32, recording.mark);
	run_export(run, "FI_TRACE_MARK", mark);
	/* From lttng-ust 2.14, this variable would connect the job to a daemon of the user's. */
	if (readiness->own_daemon)
		unsetenv("LTTNG_UST_APP_PATH");
	if (*readiness->private_home)
		setenv("LTTNG_HOME", readiness->private_home, 1);
	setenv("LTTNG_UST_REGISTER_TIMEOUT", REGISTER_TIMEOUT_MS, 0);
}

/* The mark is a number that tags a job's events. It is the same for all its ranks on one node. */
static uint32_t mark_of(const struct run *run)
{
	char *identity = must_format("%s %s %d", run->launcher.host, run->dir,
				     run->wraps_a_rank ? 0 : getpid());
	uint64_t hash = hash_u64(hash_bytes(identity, strlen(identity)));

	free(identity);
	return (uint32_t)(hash % INT32_MAX) + 1;
}

static int prepare(struct run *run, const struct run_option *options UNUSED)
{
	struct readiness readiness;
	int line[2];

	if (!run_has_hook(run, "trace") || !HAVE_LTTNG)
		return 0;
	if (!recording.relay && !run_dir_answers(run)) {
		say("the job runs without a trace, which has nowhere to go");
		return 0;
	}
	recording.run = run;
	recording.mark = mark_of(run);
	recorder = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line) ? -1 : fork();
	if (recorder < 0) {
		say("cannot start an LTTng recording: %s", strerror(errno));
		return 0;
	}
	close(line[!recorder ? 0 : 1]);
	if (!recorder)
		record_until_closed(line[1]);
	line_to_recorder = line[0];
	if (recv(line[0], &readiness, sizeof(readiness), MSG_WAITALL) == sizeof(readiness) &&
	    readiness.records)
		lead_job_to_recording(run, &readiness);
	return 0;
}

static void note_other_host(const char *path, void *other_host)
{
	struct record record;

	if (!*(bool *)other_host && !record_load(&record, path)) {
		*(bool *)other_host =
			strcmp(record.header->host, recording.run->launcher.host) != 0;
		record_free(&record);
	}
}

static void finish(struct run *run)
{
	bool other_host = false;

	if (recorder <= 0)
		return;
	/* The recorder then finishes by itself, once the trace can be written. */
	if (!run_dir_answers(run)) {
		send(line_to_recorder, &(char){ true }, 1, MSG_NOSIGNAL);
		return;
	}
	shutdown(line_to_recorder, SHUT_RDWR);
	close(line_to_recorder);
	waitpid(recorder, NULL, 0);
	if (!run->wraps_a_rank)
		record_dir_each(run->dir, note_other_host, &other_host);
	if (other_host)
		say("ranks on other nodes are not in the trace; put 'fiscope run' after the launcher");
}

RUN_STEP(.options = { { "trace-buffer", "SIZE",
			"LTTng's buffer for each CPU (default: up to 64m)" },
		      { "trace-relay", "URL", "stream the trace to lttng-relayd at net://HOST" },
		      { "trace-snapshot", NULL, "keep only what the buffers hold at the end" } },
	 .check = check, .prepare = prepare, .finish = finish)

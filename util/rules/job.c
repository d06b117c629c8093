/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Sends a request to the processes of a running job, and gathers their replies. src/rules/control.h
 * describes the files that carry them, and the doorbell byte that announces a request.
 */

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/job/launcher.h"
#include "src/record/reader.h"
#include "src/system/system.h"
#include "src/text/text.h"
#include "util/rules/rules.h"

#define SLEEP_NS (10 * NS_PER_MS)
#define MAX_ERRORS_SHOWN 10

enum stage { STAGE_UNASKED, STAGE_ASKED, STAGE_FINISHED };

struct listener {
	enum stage stage;
	char *name; /* Messages call the process this. */
	char *base;
	char *presence;
	char *idle;
	char *request;
	char *reply;
	bool is_local;
};

struct exchange {
	const struct job_request *request;
	unsigned long long ticket;
	char *file; /* Each process gets a hard link to this file. */
	struct listener *listeners;
	size_t count;
	size_t done;
	size_t queued; /* This many of those counted in done were only queued. */
	size_t error_count;
};

static bool check_owner(const char *dir)
{
	struct stat status;

	if (stat(dir, &status))
		say("cannot read the job directory %s: %s", dir, strerror(errno));
	else if (!S_ISDIR(status.st_mode))
		say("%s is not a job directory", dir);
	else if (status.st_uid != geteuid())
		say("%s is the job of user %u, and only its owner may steer it", dir,
		    status.st_uid);
	else
		return true;
	return false;
}

/* Locks may not be visible across nodes, so a process on another host is assumed to be alive. */
static bool is_alive(const struct listener *listener)
{
	int fd = open(listener->presence, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	bool alive = fd >= 0 && (!listener->is_local || record_has_writer(fd));

	if (fd >= 0)
		close(fd);
	return alive;
}

static void free_listener(struct listener *listener)
{
	free(listener->name);
	free(listener->base);
	free(listener->presence);
	free(listener->idle);
	free(listener->request);
	free(listener->reply);
}

static void consider(struct exchange *exchange, const char *name, const char *own_host)
{
	int len = (int)strlen(name) - (int)strlen(CONTROL_PRESENCE);
	struct listener listener = { 0 };
	char line[256], *base, *host;
	long rank, pid;

	if (len <= 0 || strcmp(name + len, CONTROL_PRESENCE) != 0 ||
	    read_small_file(line, sizeof(line), "%s/%s", exchange->request->dir, name) <= 0)
		return;
	rank = strtol(line, &host, 10);
	pid = strtol(host, &host, 10);
	if (pid <= 0 || *host++ != ' ')
		return;
	host[strcspn(host, "\n")] = '\0';
	listener.base = base = must_format("%s/%.*s", exchange->request->dir, len, name);
	listener.name = rank < 0 ? must_format("pid %ld on %s", pid, host) :
				   must_format("rank %ld (pid %ld on %s)", rank, pid, host);
	listener.presence = must_format("%s" CONTROL_PRESENCE, base);
	listener.idle = must_format("%s" CONTROL_IDLE, base);
	listener.request = must_format("%s" CONTROL_REQUEST, base);
	listener.reply = must_format(CONTROL_REPLY, base, exchange->ticket);
	listener.is_local = !strcmp(host, own_host);
	if ((exchange->request->rank == EVERY_RANK || exchange->request->rank == rank) &&
	    is_alive(&listener))
		*PUSH(exchange->listeners, exchange->count) = listener;
	else
		free_listener(&listener);
}

static bool find_listeners(struct exchange *exchange)
{
	const struct job_request *request = exchange->request;
	struct launcher launcher;
	struct dirent **entries;
	int count = scandir(request->dir, &entries, NULL, versionsort);

	if (count < 0) {
		say("cannot read the job directory %s: %s", request->dir, strerror(errno));
		return false;
	}
	launcher_read(&launcher);
	for (int i = 0; i < count; i++) {
		consider(exchange, entries[i]->d_name, launcher.host);
		free(entries[i]);
	}
	free(entries);
	if (!exchange->count && request->rank != EVERY_RANK)
		say("rank %d of %s is not running under the steer hook", request->rank,
		    request->dir);
	else if (!exchange->count)
		say("no process of %s is running under the steer hook; start the job with "
		    "'fiscope run --hooks steer' or FI_HOOK='perf;steer'",
		    request->dir);
	return exchange->count;
}

static bool write_request(struct exchange *exchange)
{
	static const char *const verbs[] = { "replace", "add", "remove", "list" };
	const struct job_request *request = exchange->request;
	char *head =
		must_format("%s %llx %s", verbs[request->verb], exchange->ticket, request->source);
	size_t len = strlen(head);
	int fd, error;

	text_make_printable(head);
	head[len] = '\n';
	exchange->file = must_format("%s/%llx.part", request->dir, exchange->ticket);
	fd = open(exchange->file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	error = fd < 0 ? -errno : write_all(fd, head, len + 1);
	if (!error)
		error = write_all(fd, request->body, request->body_len);
	if (fd >= 0 && close(fd) && !error)
		error = -errno;
	if (error)
		say("cannot write in %s: %s", request->dir, strerror(-error));
	free(head);
	return !error;
}

static void report_error(struct exchange *exchange, struct listener *listener, const char *text)
{
	listener->stage = STAGE_FINISHED;
	if (exchange->error_count++ < MAX_ERRORS_SHOWN)
		say("%s: %s", listener->name, text);
}

static bool take_reply(struct exchange *exchange, struct listener *listener)
{
	const struct job_request *request = exchange->request;
	size_t len;
	char *reply = access(listener->reply, F_OK) ?
			      NULL :
			      rule_file_read(listener->reply, &len, &(struct rule_errors){ 0 });
	char *lines = reply;

	if (!reply)
		return false;
	unlink(listener->reply);
	listener->stage = STAGE_FINISHED;
	if (!strncmp(reply, CONTROL_OK, strlen(CONTROL_OK))) {
		exchange->done++;
		if (request->accepted)
			request->accepted(reply + strlen(CONTROL_OK), request->arg);
	} else {
		strsep(&lines, "\n");
		for (const char *line; (line = strsep(&lines, "\n")) && *line;)
			report_error(exchange, listener, line);
	}
	free(reply);
	return true;
}

/* Changes the doorbell to any other byte but a line break. */
static void ring_doorbell(const struct listener *listener)
{
	int fd = open(listener->presence, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	off_t at = fd < 0 ? -1 : lseek(fd, -1, SEEK_END);
	char doorbell[2];

	if (at > 0 && pread(fd, doorbell, sizeof(doorbell), at - 1) == sizeof(doorbell) &&
	    doorbell[0] == '\n') {
		doorbell[1] =
			(char)(doorbell[1] >= 'a' && doorbell[1] < 'z' ? doorbell[1] + 1 : 'a');
		if (pwrite(fd, &doorbell[1], 1, at) != 1)
			say("%s: cannot be notified: %s", listener->name, strerror(errno));
	}
	if (fd >= 0)
		close(fd);
}

static bool withdraw(const struct exchange *exchange, const struct listener *listener)
{
	struct stat ours, pending;

	return listener->stage == STAGE_UNASKED ||
	       (!stat(exchange->file, &ours) && !lstat(listener->request, &pending) &&
		ours.st_ino == pending.st_ino && !unlink(listener->request));
}

/*
 * Returns 0 or an errno. ENOENT means that the process opened a fabric before it could see the
 * request.
 */
static int queue_request(const struct exchange *exchange, const struct listener *listener)
{
	int error = EEXIST;

	for (unsigned int i = 0; error == EEXIST; i++) {
		char *path = must_format(CONTROL_QUEUED, listener->base, i);

		error = link(exchange->file, path) ? errno : 0;
		if (!error && access(listener->idle, F_OK) && !unlink(path))
			error = ENOENT;
		free(path);
	}
	return error;
}

static int list_for_idle(const struct job_request *request, const struct listener *listener)
{
	char *first_queued = must_format(CONTROL_QUEUED, listener->base, 0), *lines;
	size_t len;

	if (!access(first_queued, F_OK))
		say("%s: has changes queued, which are not listed", listener->name);
	free(first_queued);
	lines = rule_file_read(listener->idle, &len, &(struct rule_errors){ 0 });
	if (!lines)
		return ENOENT;
	request->accepted(lines, request->arg);
	free(lines);
	return 0;
}

/* The prediction is void if the process has since opened a fabric, as it can then answer itself. */
static bool would_refuse(struct exchange *exchange, struct listener *listener)
{
	struct rule_errors errors = { 0 };
	char text[RULE_ERROR_TEXT_SIZE];

	predict_errors(listener->base, exchange->file, &errors);
	if (access(listener->idle, F_OK))
		return false;
	for (size_t i = 0; i < errors.count; i++)
		report_error(exchange, listener,
			     rule_error_format(&errors.list[i], exchange->request->source, text,
					       sizeof(text)));
	return errors.count;
}

/* Handles a process that has no fabric open. Returns whether the request is finished for it. */
static bool ask_if_idle(struct exchange *exchange, struct listener *listener)
{
	bool lists = exchange->request->verb == VERB_LIST;
	int error;

	if (access(listener->idle, F_OK) || !withdraw(exchange, listener))
		return false;
	if (!lists && would_refuse(exchange, listener))
		return true;
	error = lists ? list_for_idle(exchange->request, listener) :
			queue_request(exchange, listener);
	listener->stage = error == ENOENT ? STAGE_UNASKED : STAGE_FINISHED;
	exchange->done += !error;
	exchange->queued += !error && !lists;
	if (error && error != ENOENT)
		report_error(exchange, listener, strerror(error));
	return error != ENOENT;
}

/* If the process already has a request file, it is another command's, and is served first. */
static void advance(struct exchange *exchange, struct listener *listener)
{
	bool alive = is_alive(listener);

	if (listener->stage == STAGE_ASKED && take_reply(exchange, listener))
		return;
	if (alive && ask_if_idle(exchange, listener))
		return;
	if (!alive) {
		if (listener->stage == STAGE_ASKED)
			unlink(listener->request);
		report_error(exchange, listener, "ended before it answered");
	} else if (listener->stage == STAGE_UNASKED) {
		if (!link(exchange->file, listener->request)) {
			listener->stage = STAGE_ASKED;
			ring_doorbell(listener);
		} else if (errno != EEXIST) {
			report_error(exchange, listener, strerror(errno));
		}
	}
}

static void give_up(struct exchange *exchange, struct listener *listener)
{
	if (withdraw(exchange, listener))
		report_error(exchange, listener,
			     "did not answer, and is unchanged; is it stopped?");
	else
		report_error(exchange, listener,
			     "is still working on it; 'fiscope rules list' will show the outcome");
}

static void await_replies(struct exchange *exchange)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + exchange->request->timeout_ns;

	for (bool waiting = true; waiting;) {
		bool late = clock_ns(CLOCK_MONOTONIC) > deadline;

		waiting = false;
		for (size_t i = 0; i < exchange->count; i++) {
			struct listener *listener = &exchange->listeners[i];

			if (listener->stage != STAGE_FINISHED)
				advance(exchange, listener);
			if (listener->stage != STAGE_FINISHED && late)
				give_up(exchange, listener);
			waiting |= listener->stage != STAGE_FINISHED;
		}
		if (waiting)
			sleep_ns(SLEEP_NS);
	}
	if (exchange->done < exchange->count && exchange->count > 1)
		say("%zu of %zu processes did not carry out the request",
		    exchange->count - exchange->done, exchange->count);
}

bool job_ask(const struct job_request *request, struct job_outcome *outcome)
{
	struct exchange exchange = { .request = request,
				     .ticket = hash_u64(clock_ns(CLOCK_REALTIME)) ^
					       (uint64_t)getpid() };

	if (check_owner(request->dir) && find_listeners(&exchange) && write_request(&exchange))
		await_replies(&exchange);
	if (exchange.file)
		unlink(exchange.file);
	free(exchange.file);
	for (size_t i = 0; i < exchange.count; i++)
		free_listener(&exchange.listeners[i]);
	free(exchange.listeners);
	*outcome = (struct job_outcome){ exchange.done - exchange.queued, exchange.queued };
	return exchange.count && exchange.done == exchange.count;
}

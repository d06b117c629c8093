/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Each request gets a thread, so that a long one stalls no tick. No descriptor stays open. */

#include "prov/steer/control.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "prov/steer/install.h"
#include "src/job/settings.h"
#include "src/rules/control.h"
#include "src/rules/parse.h"
#include "src/system/descriptor.h"
#include "src/system/sandbox.h"
#include "src/system/system.h"
#include "src/text/text.h"

/* A command on another host cannot be heard, so the job as a whole looks 500 times a second. */
#define LOOK_INTERVAL_PER_RANK_NS (2 * NS_PER_MS)
#define SHORTEST_LOOK_INTERVAL_NS NS_PER_S
#define LONGEST_LOOK_INTERVAL_NS (20 * NS_PER_S)
/* For a local directory that other hosts have mounted. */
#define LOCAL_LOOK_INTERVAL_NS (5 * NS_PER_S)
#define SERVING_PATIENCE_NS (2 * NS_PER_S)
#define MOST_NAMESAKES 1000
#define SOURCE "fiscope rules"

static struct {
	bool wanted; /* and not yet tried */
	bool forked;
	bool serving;
	char *base;
	char *presence;
	char *request;
	char *idle_file; /* NULL unless it is there */
	char *mapping; /* of the presence file, whose lock it keeps */
	const char *notice; /* in the mapping; NULL where another host could take the page away */
	char last_notice;
	uint64_t look_interval;
	uint64_t look_due;
} control;

static PRINTF(1, 2) char *format(const char *form, ...)
{
	va_list args;
	char *text;

	va_start(args, form);
	if (vasprintf(&text, form, args) < 0)
		text = NULL;
	va_end(args);
	return text;
}

static int write_new(const char *path, const char *bytes, size_t len)
{
	int fd = fd_open(path, O_RDWR | O_CREAT | O_EXCL), error = -EFBIG;

	if (fd < 0)
		return -errno;
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK });
	if (within_file_size_limit(len))
		error = write_all(fd, bytes, len);
	if (!error)
		return fd;
	close(fd);
	unlink(path);
	return error;
}

/* Containers can share a host name and a pid, so the name is the first that is free. */
static int create_presence(const char *line)
{
	char host[NAME_MAX / 2];
	int fd = -EEXIST;

	TEXT_COPY(host, fiscope_job()->host);
	text_make_file_name(host);
	for (int namesakes = 0; fd == -EEXIST && namesakes < MOST_NAMESAKES; namesakes++) {
		free(control.base);
		free(control.presence);
		control.base = format("%s/%s.%d%s%.0d", fiscope_job_dir(), host, getpid(),
				      namesakes ? "-" : "", namesakes);
		control.presence =
			control.base ? format("%s" CONTROL_PRESENCE, control.base) : NULL;
		fd = control.presence ? write_new(control.presence, line, strlen(line)) : -ENOMEM;
	}
	return fd;
}

/* Returns 0 or -errno. */
static int map_presence(int fd, size_t len)
{
	void *mapping = mmap(NULL, len, PROT_READ, MAP_SHARED, fd, 0);
	uint64_t ranks = (uint64_t)(fiscope_job()->size > 0 ? fiscope_job()->size : 1);

	if (mapping == MAP_FAILED)
		return -errno;
	madvise(mapping, len, MADV_DONTFORK);
	control.mapping = mapping;
	control.notice = dir_is_on_network(fiscope_job_dir()) ? NULL : control.mapping + len - 1;
	control.last_notice = '\n';
	control.look_interval = control.notice ? LOCAL_LOOK_INTERVAL_NS :
						 min_u64(max_u64(ranks * LOOK_INTERVAL_PER_RANK_NS,
								 SHORTEST_LOOK_INTERVAL_NS),
							 LONGEST_LOOK_INTERVAL_NS);
	control.look_due =
		fiscope_now() + control.look_interval * (uint64_t)(fiscope_job()->rank + 1) / ranks;
	return 0;
}

void control_start(void)
{
	const struct fiscope_job *job = fiscope_job();
	char line[NAME_MAX];
	int fd, error;

	control.wanted = false;
	if (!fiscope_job_dir())
		return;
	snprintf(line, sizeof(line), "%d %d %.128s\n\n", job->rank, getpid(), job->host);
	error = fd = create_presence(line);
	if (fd >= 0) {
		free(control.request);
		control.request = format("%s" CONTROL_REQUEST, control.base);
		error = control.request ? map_presence(fd, strlen(line)) : -ENOMEM;
		close(fd);
	}
	if (!error)
		return;
	if (fd >= 0)
		unlink(control.presence);
	fiscope_warn("steer-no-control",
		     "cannot write in %s (%s): 'fiscope rules' cannot reach this process",
		     fiscope_job_dir(), strerror(-error));
}

static int remove_named(char *lines, char **why)
{
	const char **names = calloc(strlen(lines) / 2 + 1, sizeof(*names));
	size_t count = 0;
	int error;

	if (!names)
		return -FI_ENOMEM;
	for (const char *name; (name = strsep(&lines, "\n"));)
		if (*name)
			names[count++] = name;
	error = install_remove(names, count, "removal", why);
	free(names);
	return error;
}

static void answer(enum control_verb verb, const char *source, char *body, size_t len, FILE *out)
{
	char *why = NULL;
	int error = 0;

	if (verb == VERB_REMOVE)
		error = remove_named(body, &why);
	else if (verb != VERB_LIST)
		error = install_text(body, len, verb == VERB_REPLACE, source, &why);
	fprintf(out, "%s%s", error ? CONTROL_REFUSED : CONTROL_OK, why ? why : "");
	free(why);
	if (verb == VERB_LIST)
		install_list(out);
}

static void send_reply(const char *ticket, const char *reply, size_t len)
{
	char *path = format(CONTROL_REPLY, control.base, strtoull(ticket, NULL, 16));

	if (path)
		file_replace(path, reply, len);
	free(path);
}

/* The request is terminated beyond its length. */
static void serve(char *request, size_t len, bool replies)
{
	char *body = request, *source = strsep(&body, "\n"), *reply = NULL;
	int verb = text_list_find(CONTROL_VERBS, '|', strsep(&source, " "));
	const char *ticket = strsep(&source, " ");
	size_t reply_len;
	FILE *out;

	if (verb < 0 || !source || !body) {
		fiscope_warn("steer-bad-request",
			     "ignored a request that is not from this 'fiscope rules'");
		return;
	}
	out = open_memstream(&reply, &reply_len);
	if (!out)
		return;
	answer((enum control_verb)verb, source, body, len - (size_t)(body - request), out);
	if (!fclose(out) && replies)
		send_reply(ticket, reply, reply_len);
	free(reply);
}

static void refuse_stranger(void)
{
#define WHY "it is not a file of the job's owner that nobody else can write"
	fiscope_emit(&(struct fiscope_event){
		.kind = FISCOPE_EVENT_RULE,
		.name = SOURCE,
		.text = SOURCE ": a request was ignored: " WHY,
		.rule = { FISCOPE_RULE_REFUSED, rule_backend_names[BACKEND_OPS] },
	});
	fiscope_warn("steer-foreign-request", "ignored a request to change the rules: " WHY);
}

static bool is_owners(int fd)
{
	struct stat status;

	return fd >= 0 && !fstat(fd, &status) && S_ISREG(status.st_mode) &&
	       status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* Returns whether there was one. */
static bool take_request(const char *path, bool replies)
{
	int fd = fd_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
	bool trusted = is_owners(fd), taken;
	size_t len = 0;
	char *request = trusted ? rule_fd_read(fd, &len, &(struct rule_errors){ 0 }) : NULL;

	if (fd >= 0)
		close(fd);
	taken = !unlink(path);
	if (taken && request)
		serve(request, len, replies);
	else if (taken && !trusted)
		refuse_stranger();
	free(request);
	return taken;
}

static void take_awaited_request(void *arg UNUSED)
{
	take_request(control.request, true);
	STORE_RELEASE(control.serving, false);
}

void control_tick(uint64_t now)
{
	struct stat status;
	char notice;

	if (control.wanted)
		control_start();
	if (!control.mapping || LOAD_ACQUIRE(control.serving))
		return;
	notice = (char)(control.notice ? LOAD(*control.notice) : control.last_notice);
	if (notice == control.last_notice && now < control.look_due)
		return;
	control.last_notice = notice;
	control.look_due = now + control.look_interval;
	if (lstat(control.request, &status))
		return;
	STORE(control.serving, true);
	if (fiscope_spawn("fiscope-rules", take_awaited_request, NULL))
		take_awaited_request(NULL);
}

static void begin_idling(void)
{
	uint64_t deadline = fiscope_now() + SERVING_PATIENCE_NS;
	char *list = NULL;
	size_t len;
	FILE *out = open_memstream(&list, &len);

	if (!out)
		return;
	while (LOAD_ACQUIRE(control.serving) && fiscope_now() < deadline)
		sleep_ns(NS_PER_MS);
	install_list(out);
	control.idle_file = format("%s" CONTROL_IDLE, control.base);
	if (!fclose(out) && control.idle_file)
		file_replace(control.idle_file, list, len);
	free(list);
}

/* The idle file goes first: a command that queues a request and still finds it is in time. */
static void end_idling(bool serves)
{
	bool found = control.idle_file;

	if (found)
		unlink(control.idle_file);
	for (unsigned int i = 0; found; i++) {
		char *path = format(CONTROL_QUEUED, control.base, i);

		found = path && (serves ? take_request(path, false) : !unlink(path));
		free(path);
	}
	free(control.idle_file);
	control.idle_file = NULL;
}

void control_idle(bool idle)
{
	if (!idle)
		end_idling(true);
	else if (control.mapping)
		begin_idling();
}

/* A directory that was made for this process alone goes too, if nothing else was put in it. */
void control_stop(void)
{
	if (!control.mapping)
		return;
	end_idling(false);
	unlink(control.presence);
	if (!*fiscope_job()->id && !setting_text(SETTING_SCOPE_DIR) && !control.forked &&
	    !is_sandboxed())
		rmdir(fiscope_job_dir());
}

/* A child appears at its first tick, which comes only if it uses the fabric. */
void control_forked(void)
{
	if (!control.mapping)
		return;
	free(control.idle_file);
	control.mapping = control.idle_file = NULL;
	control.wanted = control.forked = true;
	control.serving = false;
}

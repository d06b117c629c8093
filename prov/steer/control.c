/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * src/rules/control.h describes the files used here: the presence file (BASE.steer) with its
 * doorbell byte, the requests and the idle file. Each request, and each poll of a shared directory,
 * runs on a new thread, so that it cannot stall the periodic control_tick().
 */

#include "prov/steer/control.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "prov/core/job.h"
#include "prov/steer/install.h"
#include "src/job/agent.h"
#include "src/job/settings.h"
#include "src/rules/control.h"
#include "src/rules/rule.h"
#include "src/system/sandbox.h"
#include "src/system/system.h"
#include "src/text/text.h"

/* A command on another host cannot ring the doorbell, so the job as a whole polls at 500 Hz. */
#define POLL_INTERVAL_PER_RANK_NS (2 * NS_PER_MS)
#define SHORTEST_POLL_INTERVAL_NS NS_PER_S
#define LONGEST_POLL_INTERVAL_NS (20 * NS_PER_S)
/* A local directory is polled too, since other hosts may have mounted it. */
#define LOCAL_POLL_INTERVAL_NS (5 * NS_PER_S)
#define MAX_NAME_TRIES 1000
#define SOURCE "fiscope rules"

static struct {
	bool wanted; /* The next control_tick() is to call control_start(). */
	bool present;
	bool forked;
	bool serving;
	pthread_mutex_t queue_lock;
	bool has_queue; /* Requests that were queued while idle may be waiting. */
	unsigned int next_queued;
	char *base;
	char *presence;
	char *request;
	char *idle_file; /* This is NULL unless the file exists. */
	/*
	 * This byte is in the mapped presence file. It is NULL on a shared file system, where
	 * another host could invalidate the page.
	 */
	const char *doorbell;
	char last_doorbell;
	uint64_t poll_interval;
	uint64_t poll_due;
} control = { .queue_lock = PTHREAD_MUTEX_INITIALIZER };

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

/* Containers can share a host name and a pid, so a number is added until the name is free. */
static int create_presence(const char *line)
{
	char host[NAME_MAX / 2];
	int fd = -EEXIST;

	TEXT_COPY(host, fiscope_job()->host);
	text_make_file_name(host);
	for (int tries = 0; fd == -EEXIST && tries < MAX_NAME_TRIES; tries++) {
		free(control.base);
		free(control.presence);
		control.base = format("%s/%s.%d%s%.0d", fiscope_job_dir(), host, getpid(),
				      tries ? "-" : "", tries);
		control.presence =
			control.base ? format("%s" CONTROL_PRESENCE, control.base) : NULL;
		fd = control.presence ? JOB_FILE(FILE_HOLD, control.presence, .data = line,
						 .len = strlen(line)) :
					-ENOMEM;
	}
	return fd;
}

/* The mapping keeps the file's lock, so no descriptor stays open. Returns 0 or -errno. */
static int map_presence(int fd, size_t len)
{
	char *mapping = mmap(NULL, len, PROT_READ, MAP_SHARED, fd, 0);
	int error = mapping == MAP_FAILED ? -errno : 0;

	close(fd);
	if (error)
		return error;
	madvise(mapping, len, MADV_DONTFORK);
	control.doorbell = fiscope_shared_job_dir() ? NULL : mapping + len - 1;
	return 0;
}

static void plan_polls(void)
{
	uint64_t ranks = (uint64_t)(fiscope_job()->size > 0 ? fiscope_job()->size : 1);

	control.last_doorbell = '\n';
	control.poll_interval = control.doorbell ?
					LOCAL_POLL_INTERVAL_NS :
					min_u64(max_u64(ranks * POLL_INTERVAL_PER_RANK_NS,
							SHORTEST_POLL_INTERVAL_NS),
						LONGEST_POLL_INTERVAL_NS);
	control.poll_due =
		fiscope_now() + control.poll_interval * (uint64_t)(fiscope_job()->rank + 1) / ranks;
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
	fd = create_presence(line);
	error = fd > 0 ? map_presence(fd, strlen(line)) : fd;
	free(control.request);
	control.request = error ? NULL : format("%s" CONTROL_REQUEST, control.base);
	control.present = control.request;
	if (control.present) {
		plan_polls();
		return;
	}
	if (fd >= 0)
		JOB_FILE(FILE_REMOVE, control.presence);
	fiscope_warn("steer-no-control",
		     "cannot write in %s (%s): 'fiscope rules' cannot reach this process",
		     fiscope_job_dir(), strerror(error ? -error : ENOMEM));
}

static int remove_named(struct control_request *request, char **why)
{
	size_t count;
	const char **names = control_request_names(request, &count);
	int error = names ? install_remove(names, count, "removal", why) : -FI_ENOMEM;

	free(names);
	return error;
}

static void answer(struct control_request *request, FILE *out)
{
	enum control_verb verb = request->verb;
	char *why = NULL;
	int error = 0;

	if (verb == VERB_REMOVE)
		error = remove_named(request, &why);
	else if (verb != VERB_LIST)
		error = install_text(request->body, request->body_len, verb == VERB_REPLACE,
				     request->source, &why);
	fprintf(out, "%s%s", error ? CONTROL_REFUSED : CONTROL_OK, why ? why : "");
	free(why);
	if (verb == VERB_LIST)
		install_list(out);
}

static void send_reply(const char *ticket, const char *reply, size_t len)
{
	char *path = format(CONTROL_REPLY, control.base, strtoull(ticket, NULL, 16));

	if (path)
		JOB_FILE(FILE_REPLACE, path, .data = reply, .len = len);
	free(path);
}

static void serve(char *text, size_t len, bool replies)
{
	struct control_request request;
	char *reply = NULL;
	size_t reply_len;
	FILE *out;

	if (!control_request_read(&request, text, len)) {
		fiscope_warn("steer-bad-request",
			     "ignored a request that is not from this 'fiscope rules'");
		return;
	}
	out = open_memstream(&reply, &reply_len);
	if (!out)
		return;
	answer(&request, out);
	if (!fclose(out) && replies)
		send_reply(request.ticket, reply, reply_len);
	free(reply);
}

static void refuse_foreign_request(void)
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

/* Serves the request at path. Returns 0 if there was one, or else a negative errno. */
static int take_request(const char *path, bool is_awaited)
{
	struct file_call read = { .verb = FILE_READ_OWN,
				  .path = path,
				  .has_no_timeout = is_awaited };
	int read_error = fiscope_job_file(&read), error = read_error;

	if (read_error != -ENOENT && read_error != -ETIMEDOUT)
		error = JOB_FILE(FILE_REMOVE, path, .has_no_timeout = is_awaited);
	if (!error && !read_error)
		serve(read.result, read.result_len, is_awaited);
	else if (!error && read_error == -EPERM)
		refuse_foreign_request();
	free(read.result);
	return error;
}

/* If the directory is stalled, the rest of the queue waits for a later poll. */
static void take_queue(bool from_start)
{
	int error = 0;

	pthread_mutex_lock(&control.queue_lock);
	if (from_start && !control.has_queue) {
		control.has_queue = true;
		control.next_queued = 0;
	}
	while (control.has_queue && !error) {
		char *path = format(CONTROL_QUEUED, control.base, control.next_queued);

		error = path ? take_request(path, false) : -ENOMEM;
		control.next_queued += !error;
		control.has_queue = !error || error == -ETIMEDOUT;
		free(path);
	}
	pthread_mutex_unlock(&control.queue_lock);
}

static void poll_directory(void *arg UNUSED)
{
	take_queue(false);
	take_request(control.request, true);
	STORE_RELEASE(control.serving, false);
}

void control_tick(uint64_t now)
{
	struct stat status;
	char doorbell;

	if (control.wanted)
		control_start();
	if (!control.present || LOAD_ACQUIRE(control.serving))
		return;
	doorbell = (char)(control.doorbell ? LOAD(*control.doorbell) : control.last_doorbell);
	if (doorbell == control.last_doorbell && now < control.poll_due)
		return;
	control.last_doorbell = doorbell;
	control.poll_due = now + control.poll_interval;
	if (control.doorbell && lstat(control.request, &status))
		return;
	STORE(control.serving, true);
	if (!fiscope_spawn("fiscope-rules", poll_directory, NULL))
		return;
	if (control.doorbell)
		poll_directory(NULL);
	STORE(control.serving, false);
}

static void begin_idling(void)
{
	uint64_t deadline = fiscope_now() + AGENT_TIMEOUT_NS;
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
		JOB_FILE(FILE_REPLACE, control.idle_file, .data = list, .len = len);
	free(list);
}

/*
 * The idle file is removed first, so a command that still sees it knows its request will be read.
 */
static bool end_idling(void)
{
	bool was_idle = control.idle_file;

	if (was_idle)
		JOB_FILE(FILE_REMOVE, control.idle_file);
	free(control.idle_file);
	control.idle_file = NULL;
	return was_idle;
}

void control_idle(bool idle)
{
	if (idle && control.present)
		begin_idling();
	else if (!idle && end_idling())
		take_queue(true);
}

/* Each request is read before it is removed, since only a read reports a stalled directory. */
static void discard_queue(void)
{
	for (unsigned int i = 0, found = true; found; i++) {
		char *path = format(CONTROL_QUEUED, control.base, i);
		struct file_call read = { .verb = FILE_READ_OWN, .path = path };

		found = path && !fiscope_job_file(&read) && !JOB_FILE(FILE_REMOVE, path);
		free(read.result);
		free(path);
	}
}

/* A job directory that was created for this process alone is removed too, if it is empty. */
void control_stop(void)
{
	if (!control.present)
		return;
	if (end_idling())
		discard_queue();
	JOB_FILE(FILE_REMOVE, control.presence);
	if (!*fiscope_job()->id && !setting_text(SETTING_SCOPE_DIR) && !control.forked &&
	    !is_sandboxed())
		JOB_FILE(FILE_REMOVE_DIR, fiscope_job_dir());
}

/*
 * A forked child creates its presence file in its first control_tick(), which runs only if the
 * child uses the fabric.
 */
void control_forked(void)
{
	if (!control.present)
		return;
	free(control.idle_file);
	pthread_mutex_init(&control.queue_lock, NULL);
	control.doorbell = control.idle_file = NULL;
	control.wanted = control.forked = true;
	control.present = control.serving = control.has_queue = false;
}

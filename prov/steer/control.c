/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Serves 'fiscope rules'. Each request gets a thread, so that a long one stalls no tick. */

#include "src/rules/control.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "prov/steer/steer.h"
#include "src/rules/parse.h"
#include "src/settings.h"
#include "src/system.h"
#include "src/text.h"

#define LOOK_INTERVAL_NS (100 * NS_PER_MS)
#define SOURCE "fiscope rules"

static struct {
	bool wanted; /* and not yet tried */
	bool forked;
	bool serving;
	int presence;
	uint64_t look_due;
	char base[PATH_MAX];
} control = { .presence = -1 };

struct path {
	char text[PATH_MAX + 64];
};

static struct path path_with(const char *suffix)
{
	struct path path;

	snprintf(path.text, sizeof(path.text), "%s%s", control.base, suffix);
	return path;
}

/* The file takes its name only once it is whole and locked. Returns it, or -errno. */
static int publish(const char *path, const char *bytes, size_t len)
{
	struct path draft = path_with(".draft");
	int fd, error = -EFBIG;

	unlink(draft.text);
	fd = open(draft.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK });
	if (within_file_size_limit(len))
		error = write_all(fd, bytes, len);
	if (!error && !rename(draft.text, path))
		return fd;
	error = error ? error : -errno;
	close(fd);
	unlink(draft.text);
	return error;
}

static void appear(void)
{
	const struct fiscope_job *job = fiscope_job();
	char host[NAME_MAX / 2], line[NAME_MAX];

	control.wanted = false;
	if (!fiscope_job_dir())
		return;
	TEXT_COPY(host, job->host);
	text_make_file_name(host);
	snprintf(control.base, sizeof(control.base), "%s/%s.%d", fiscope_job_dir(), host, getpid());
	snprintf(line, sizeof(line), "%d %d %s\n", job->rank, getpid(), job->host);
	unlink(path_with(CONTROL_REQUEST).text);
	control.presence = publish(path_with(CONTROL_PRESENCE).text, line, strlen(line));
	if (control.presence < 0)
		fiscope_warn("steer-no-control",
			     "cannot write in %s (%s): 'fiscope rules' cannot reach this process",
			     fiscope_job_dir(), strerror(-control.presence));
}

void control_start(void)
{
	if (setting_value(SETTING_STEER_CONTROL))
		appear();
}

static int remove_named(char *lines, struct rule_errors *errors)
{
	const char **names = calloc(strlen(lines) / 2 + 1, sizeof(*names));
	size_t count = 0;
	int error;

	if (!names)
		return -FI_ENOMEM;
	for (const char *name; (name = strsep(&lines, "\n"));)
		if (*name)
			names[count++] = name;
	error = install_remove(names, count, errors);
	free(names);
	return error;
}

static void answer(enum control_verb verb, const char *source, char *body, size_t len, FILE *out)
{
	struct rule_errors errors = { 0 };
	char text[RULE_ERROR_TEXT_SIZE];
	int error = 0;

	if (verb == VERB_REMOVE)
		error = remove_named(body, &errors);
	else if (verb != VERB_LIST)
		error = install_text(body, len, verb == VERB_REPLACE, source, &errors);
	fputs(error ? CONTROL_REFUSED : CONTROL_OK, out);
	for (size_t i = 0; i < errors.count; i++)
		fprintf(out, "%s\n",
			rule_error_format(&errors.list[i], source, text, sizeof(text)));
	if (verb == VERB_LIST)
		install_list(out);
}

/* The request is terminated beyond its length. */
static void serve(char *request, size_t len)
{
	char *body = request, *source = strsep(&body, "\n"), *reply = NULL;
	int verb = text_list_find(CONTROL_VERBS, '|', strsep(&source, " ")), fd = -ENOMEM;
	const char *ticket = strsep(&source, " ");
	struct path path;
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
	snprintf(path.text, sizeof(path.text), CONTROL_REPLY, control.base,
		 strtoull(ticket, NULL, 16));
	if (!fclose(out))
		fd = publish(path.text, reply, reply_len);
	if (fd >= 0)
		close(fd);
	free(reply);
}

static void refuse_stranger(void)
{
	static const char why[] = "it is not a file of the job's owner that nobody else can write";
	struct rule_errors errors = { 0 };

	rule_errors_add(&errors, NULL, "a request was ignored: %s", why);
	install_emit_refusals(&errors, SOURCE, fiscope_now());
	fiscope_warn("steer-foreign-request", "ignored a request to change the rules: %s", why);
}

static bool is_owners(int fd)
{
	struct stat status;

	return fd >= 0 && !fstat(fd, &status) && S_ISREG(status.st_mode) &&
	       status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static void take_request(void *arg UNUSED)
{
	struct path path = path_with(CONTROL_REQUEST);
	int fd = open(path.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	bool trusted = is_owners(fd);
	size_t len = 0;
	char *request = trusted ? rule_fd_read(fd, &len, &(struct rule_errors){ 0 }) : NULL;

	if (fd >= 0)
		close(fd);
	if (!unlink(path.text)) {
		if (request)
			serve(request, len);
		else if (!trusted)
			refuse_stranger();
	}
	free(request);
	STORE_RELEASE(control.serving, false);
}

void control_tick(uint64_t now)
{
	struct stat status;

	if (control.wanted)
		appear();
	if (control.presence < 0 || now < control.look_due || LOAD_ACQUIRE(control.serving))
		return;
	control.look_due = now + LOOK_INTERVAL_NS;
	if (lstat(path_with(CONTROL_REQUEST).text, &status))
		return;
	STORE(control.serving, true);
	if (fiscope_spawn("fiscope-rules", take_request, NULL))
		take_request(NULL);
}

/* A directory that was made for this process alone goes too, if nothing else was put in it. */
void control_stop(void)
{
	if (control.presence < 0)
		return;
	unlink(path_with(CONTROL_PRESENCE).text);
	if (!*fiscope_job()->id && !setting_text(SETTING_SCOPE_DIR) && !control.forked)
		rmdir(fiscope_job_dir());
}

/* A child appears at its first tick, which comes only if it uses the fabric. */
void control_forked(void)
{
	if (control.presence < 0)
		return;
	close(control.presence);
	control.presence = -1;
	control.wanted = control.forked = true;
	control.serving = false;
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds and removes the rules that outlive their process. */

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/packet/node.h"
#include "src/packet/rules.h"

struct target {
	struct packet_id id;
	bool others;
};

static bool is_target(const struct packet_trace *trace, void *arg)
{
	const struct target *target = arg;

	return trace->id.job == target->id.job &&
	       (trace->id.set != target->id.set) == target->others;
}

int leftovers_remove(const struct packet_backend *tc, struct packet_id id, bool others)
{
	return tc->sweep(is_target, &(struct target){ id, others });
}

/* packet-sweeper gets only LD_LIBRARY_PATH, so that the job's LD_PRELOAD does not run in it. */
static char *library_path(void)
{
	static const char name[] = "LD_LIBRARY_PATH=";
	char **variable = environ;

	while (variable && *variable && strncmp(*variable, name, strlen(name)) != 0)
		variable++;
	return variable ? *variable : NULL;
}

int leftovers_start_sweeper(const struct packet_rules *rules)
{
	char path[PATH_MAX], job[16], set[16];
	const char *args[] = { path, rules->owner->module_dir, job, set, rules->ledger, NULL };
	char *variables[] = { library_path(), NULL };
	posix_spawnattr_t attributes;
	sigset_t all;
	int error, status = 0;
	pid_t child;

	snprintf(path, sizeof(path), "%s/packet-sweeper", rules->owner->module_dir);
	snprintf(job, sizeof(job), "%x", rules->id.job);
	snprintf(set, sizeof(set), "%x", rules->id.set);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	error = posix_spawn(&child, path, NULL, &attributes, (char **)args, variables);
	posix_spawnattr_destroy(&attributes);
	/* The sweeper forks and exits at once, so that the job is left with no unknown child. */
	while (!error && waitpid(child, &status, 0) < 0 && errno == EINTR)
		;
	return status ? -ENOEXEC : -error;
}

struct search {
	int node;
	uint32_t job; /* This is 0 to match any job. */
	unsigned int states; /* Rules in these states are removed. */
	int removed;
	/*
	 * This rule is not reported yet, since it may have a second tc filter, for IPv6, to add in.
	 */
	struct packet_found pending;
	void (*visit)(const struct packet_found *found, void *arg);
	void *arg;
};

static void flush(struct search *search)
{
	if (search->visit && search->pending.state)
		search->visit(&search->pending, search->arg);
}

static bool examine(const struct packet_trace *trace, void *arg)
{
	struct search *search = arg;
	enum packet_state state = PACKET_PERSISTENT;
	bool removes;

	if (trace->id.job)
		state = node_has_others(search->node, node_set_group(trace->id)) ? PACKET_RUNNING :
										   PACKET_LEFT_OVER;
	removes = state & search->states && (!search->job || search->job == trace->id.job);
	if (trace->repeats_rule && !strcmp(trace->found.rule, search->pending.rule)) {
		search->pending.count.hits += trace->found.count.hits;
		search->pending.count.bytes += trace->found.count.bytes;
		return removes;
	}
	flush(search);
	search->pending = trace->found;
	search->pending.state = state;
	search->removed += removes;
	return removes;
}

static int run_search(const struct packet_owner *owner, struct search *search,
		      struct rule_errors *errors)
{
	const char *why;
	const struct packet_backend *tc = backend_load(owner->module_dir, BACKEND_TC, &why);
	struct owned_fd node;
	int error = -ENOENT;

	if (tc) {
		error = search->node = node_open(&node);
		if (search->node >= 0) {
			error = node_lock(search->node, true);
			error = error ? error : tc->sweep(examine, search);
			owned_fd_close(&node);
		}
		flush(search);
		why = packet_strerror(-error);
	}
	if (error)
		rule_errors_add(errors, NULL, "tc: %s", why);
	return error ? error : search->removed;
}

int packet_list(const struct packet_owner *owner,
		void (*visit)(const struct packet_found *found, void *arg), void *arg,
		struct rule_errors *errors)
{
	return run_search(owner, &(struct search){ .visit = visit, .arg = arg }, errors);
}

int packet_clear(const struct packet_owner *owner, unsigned int states, struct rule_errors *errors)
{
	return run_search(owner, &(struct search){ .job = job_id_of(owner->job), .states = states },
			  errors);
}

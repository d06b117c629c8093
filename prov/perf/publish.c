/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * src/record/spool.h defines a spool and its members, and src/record/publisher.h the agent and its
 * updates.
 */
#include "prov/perf/publish.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "prov/core/job.h"
#include "src/job/agent.h"
#include "src/job/local_dir.h"
#include "src/job/settings.h"
#include "src/record/publisher.h"
#include "src/system/system.h"
#include "src/text/text.h"

#define THREAD_POLL_NS NS_PER_MS
/* An agent whose update is this much overdue may have been killed. */
#define OVERDUE_NS (200 * NS_PER_MS)

enum policy { PUBLISH_AUTO, PUBLISH_ALWAYS, PUBLISH_NEVER };

static struct {
	enum policy policy;
	uint32_t interval_s;
} config;

static struct membership {
	/* The lock keeps publish_tick() out while we join or leave the spool. */
	pthread_mutex_t lock;
	struct spool spool;
	char record[sizeof(((struct record_header *)0)->local_path)];
	uint64_t next_check;
	unsigned int threads; /* This many threads are publishing in place of an agent. */
	pid_t thread_id; /* This is the latest such thread. */
} member = { .lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP };

void publish_configure(void)
{
	config.policy = setting_value(SETTING_PERF_PUBLISH);
	config.interval_s = (uint32_t)setting_value(SETTING_PERF_INTERVAL);
}

const char *publish_destination(void)
{
	const char *shared = fiscope_shared_job_dir();

	if (config.policy == PUBLISH_NEVER)
		return NULL;
	return !shared && config.policy == PUBLISH_ALWAYS ? fiscope_job_dir() : shared;
}

bool publish_plan(struct record_header *header, const char *dir, const char *name)
{
	char root[LOCAL_DIR_SIZE];
	int error = local_dir_make(root);

	/* No other thread uses the membership before the record exists, so this takes no lock. */
	if (!error)
		error = spool_join(&member.spool, root, dir, header->host,
				   config.interval_s * NS_PER_S);
	if (error) {
		say("cannot keep the record in %s: %s; nothing is saved. "
		    "Set FI_SCOPE_LOCAL_DIR to a directory on the node",
		    root, private_dir_strerror(error));
		return false;
	}
	snprintf(member.record, sizeof(member.record), "%s/%.126s", member.spool.path, name);
	TEXT_COPY(header->local_path, member.record);
	header->publish_interval_s = config.interval_s;
	header->flags |= RECORD_PUBLISHED;
	return true;
}

static void check(const struct spool *spool, int error)
{
	if (error == -ETIMEDOUT)
		fiscope_warn("not-published-yet",
			     "the job directory does not answer, and the job goes on without it; "
			     "the records are in %s until it does, or until 'fiscope collect'",
			     spool->path);
	else if (error && LOAD(spool->state->is_refused))
		fiscope_warn("no-job-directory", JOB_DIR_REFUSED, spool->state->job_dir,
			     private_dir_strerror(error));
	else if (error)
		fiscope_warn("not-published",
			     "cannot copy the records to the job directory: %s; they are in %s, "
			     "and 'fiscope collect' tries again",
			     strerror(-error), spool->path);
}

static void update_once(void *arg UNUSED)
{
	STORE(member.thread_id, (pid_t)syscall(SYS_gettid));
	publisher_run(member.spool.path, PUBLISH_ONCE);
	__atomic_sub_fetch(&member.threads, 1, __ATOMIC_RELEASE);
}

static void start_publisher(const struct spool *spool)
{
	if (agent_start(AGENT_PUBLISH, spool->path, -1))
		return;
	ATOMIC_ADD(member.threads, 1);
	if (fiscope_spawn("fiscope-publish", update_once, NULL))
		ATOMIC_ADD(member.threads, -1U);
}

static bool has_thread(void)
{
	return LOAD_ACQUIRE(member.threads) ||
	       (LOAD(member.thread_id) &&
		!syscall(SYS_tgkill, getpid(), LOAD(member.thread_id), 0));
}

/* Also waits for our publishing thread to exit, since unshare() fails while it lives. */
static void request_update(const struct spool *spool)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + AGENT_TIMEOUT_NS;
	int error = publisher_request(spool, AGENT_TIMEOUT_NS, start_publisher);

	check(spool, error);
	while (error != -ETIMEDOUT && has_thread() && clock_ns(CLOCK_MONOTONIC) < deadline)
		sleep_ns(THREAD_POLL_NS);
	STORE(member.thread_id, 0);
}

/* One member publishes at the start, so that a node that is lost early still leaves a file. */
void publish_first(void)
{
	uint32_t none = 0;

	pthread_mutex_lock(&member.lock);
	if (member.spool.state &&
	    __atomic_compare_exchange_n(&member.spool.state->requested, &none, 1, false,
					__ATOMIC_RELAXED, __ATOMIC_RELAXED))
		request_update(&member.spool);
	pthread_mutex_unlock(&member.lock);
}

void publish_tick(void)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	struct spool *spool = &member.spool;

	if (pthread_mutex_trylock(&member.lock))
		return;
	if (spool->state && now >= member.next_check) {
		member.next_check = now + OVERDUE_NS;
		if (now >= LOAD(spool->state->due) + OVERDUE_NS && publisher_is_missing(spool))
			start_publisher(spool);
		check(spool, LOAD_ACQUIRE(spool->state->error));
	}
	pthread_mutex_unlock(&member.lock);
}

void publish_idle(void)
{
	pthread_mutex_lock(&member.lock);
	if (member.spool.state &&
	    (has_thread() || !spool_members(&member.spool, member.record).running))
		request_update(&member.spool);
	pthread_mutex_unlock(&member.lock);
}

/* The last running member waits for the update, so that a report just after the job is complete. */
bool publish_last(void)
{
	struct spool visit = { 0 };
	struct spool_members others;
	bool is_refused = false;

	/* A signal handler may have called exit() while this thread waited for an update. */
	if (pthread_mutex_lock(&member.lock))
		return true;
	if (member.spool.state) {
		others = spool_members(&member.spool, member.record);
		if (!others.running && !others.idle)
			STORE(member.spool.state->may_be_removed, true);
		is_refused = LOAD(member.spool.state->is_refused);
		if (!others.running || has_thread())
			spool_open(&visit, member.spool.path, SPOOL_VISITOR);
		spool_close(&member.spool);
	}
	if (visit.state)
		request_update(&visit);
	spool_close(&visit);
	pthread_mutex_unlock(&member.lock);
	return !is_refused;
}

void publish_forked(void)
{
	member = (struct membership){ .lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP };
}

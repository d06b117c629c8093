/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/perf/publish.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/job/settings.h"
#include "src/record/spool.h"
#include "src/system/system.h"
#include "src/text/text.h"

/* The ranks of a node start together, so one update soon after covers them all. */
#define FIRST_UPDATE_NS NS_PER_S
#define THREAD_POLL_NS NS_PER_MS
#define THREAD_EXIT_POLLS 1000

enum policy { PUBLISH_AUTO, PUBLISH_ALWAYS, PUBLISH_NEVER };

static struct {
	enum policy policy;
	uint32_t interval_s;
	char root[SPOOL_PATH_SIZE];
} config;

static struct publisher {
	pthread_mutex_t lock; /* keeps ticks from the spool while we join, leave or publish */
	struct spool spool;
	char record[sizeof(((struct record_header *)0)->local_path)];
	bool has_thread;
	pid_t thread_id; /* of the latest */
	bool sweeps; /* we made the spool, and so look after those that killed jobs left */
} publisher = { .lock = PTHREAD_MUTEX_INITIALIZER };

void publish_configure(void)
{
	config.policy = setting_value(SETTING_PERF_PUBLISH);
	config.interval_s = (uint32_t)setting_value(SETTING_PERF_INTERVAL);
	spool_root(config.root);
}

static int join_spool(const char *dir, const char *host)
{
	int error = private_dir_make(config.root);
	char absolute[PATH_MAX];

	if (error)
		return error;
	if (!realpath(config.root, absolute))
		return -errno;
	TEXT_COPY(config.root, absolute);
	return spool_join(&publisher.spool, absolute, dir, host, config.interval_s * NS_PER_S);
}

bool publish_plan(struct record_header *header, const char *dir, const char *path)
{
	int error;

	if (config.policy == PUBLISH_NEVER ||
	    (config.policy == PUBLISH_AUTO && !dir_is_on_network(dir)))
		return false;
	pthread_mutex_lock(&publisher.lock);
	error = join_spool(dir, header->host);
	pthread_mutex_unlock(&publisher.lock);
	if (error) {
		say("cannot keep the record in %s: %s; mapping it from the job directory instead",
		    config.root, private_dir_strerror(error));
		return false;
	}
	snprintf(publisher.record, sizeof(publisher.record), "%s%.127s", publisher.spool.path,
		 strrchr(path, '/'));
	TEXT_COPY(header->local_path, publisher.record);
	header->publish_interval_s = config.interval_s;
	header->flags |= RECORD_PUBLISHED;
	return true;
}

static void check(int error)
{
	if (error && error != -EBUSY)
		fiscope_warn("not-published",
			     "cannot copy the records to the job directory: %s; they are in %s, "
			     "and 'fiscope collect' tries again",
			     strerror(-error), publisher.spool.path);
}

static void finish_spool(const char *path, void *arg UNUSED)
{
	spool_finish(path);
}

static void sweep_once(void)
{
	if (publisher.sweeps)
		spool_each(config.root, finish_spool, NULL);
	publisher.sweeps = false;
}

static void publish_in_background(void *arg UNUSED)
{
	publisher.thread_id = (pid_t)syscall(SYS_gettid);
	check(spool_publish(&publisher.spool));
	sweep_once();
	STORE_RELEASE(publisher.has_thread, false);
}

/* A slow file server must not hold the ticks up, and they show that the lease is still in use. */
void publish_tick(void)
{
	struct spool *spool = &publisher.spool;

	if (pthread_mutex_trylock(&publisher.lock))
		return;
	if (LOAD_ACQUIRE(publisher.has_thread)) {
		spool_renew_lease(spool);
	} else if (spool->state && clock_ns(CLOCK_MONOTONIC) >= LOAD(spool->state->due) &&
		   spool_take_lease(spool)) {
		STORE(publisher.has_thread, true);
		if (fiscope_spawn("fiscope-publish", publish_in_background, NULL)) {
			STORE(publisher.has_thread, false);
			spool_drop_lease(spool);
		}
	}
	pthread_mutex_unlock(&publisher.lock);
}

/* Returns, with the lock taken, whether we have a spool. */
static bool lock_out_thread(void)
{
	pthread_mutex_lock(&publisher.lock);
	while (LOAD_ACQUIRE(publisher.has_thread)) {
		spool_renew_lease(&publisher.spool);
		sleep_ns(THREAD_POLL_NS);
	}
	return publisher.spool.state;
}

/* Without a node file, a job that is killed at once would leave no sign of the node. */
void publish_first(void)
{
	if (lock_out_thread()) {
		struct spool_state *state = publisher.spool.state;

		if (!LOAD(state->published) && spool_take_lease(&publisher.spool)) {
			check(spool_publish(&publisher.spool));
			publisher.sweeps = true;
		}
		STORE(state->due,
		      min_u64(LOAD(state->due), clock_ns(CLOCK_MONOTONIC) + FIRST_UPDATE_NS));
	}
	pthread_mutex_unlock(&publisher.lock);
}

/* A thread outlives its function by a moment, in which unshare() would fail. */
static void await_thread_exit(void)
{
	for (int i = 0; publisher.thread_id && i < THREAD_EXIT_POLLS &&
			!syscall(SYS_tgkill, getpid(), publisher.thread_id, 0);
	     i++)
		sleep_ns(THREAD_POLL_NS);
	publisher.thread_id = 0;
}

void publish_idle(void)
{
	if (lock_out_thread() && !spool_census(&publisher.spool, publisher.record).running)
		check(spool_publish_now(&publisher.spool));
	await_thread_exit();
	pthread_mutex_unlock(&publisher.lock);
}

/* The last to exit publishes for all, unless those that remain are stopped and may never exit. */
bool publish_last(void)
{
	bool is_published = lock_out_thread();

	if (is_published) {
		struct spool_census others = spool_census(&publisher.spool, publisher.record);

		if (others.stopped && !others.running)
			check(spool_publish_now(&publisher.spool));
		spool_leave(&publisher.spool);
		check(spool_finish(publisher.spool.path));
		sweep_once();
	}
	pthread_mutex_unlock(&publisher.lock);
	return is_published;
}

void publish_forked(void)
{
	publisher = (struct publisher){ .lock = PTHREAD_MUTEX_INITIALIZER };
}

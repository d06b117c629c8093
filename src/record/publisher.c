/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An update copies a node's records from their spool to the job directory. spool.h defines a spool
 * and its members.
 */
#include "src/record/publisher.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/record/node_writer.h"
#include "src/system/system.h"
#include "src/text/text.h"

#define NODE_PATH_SIZE (sizeof(struct spool_state) + 32)
/* The ranks of a node start together, so a second update soon after the first covers them all. */
#define SECOND_UPDATE_NS NS_PER_S
/* Updates are spaced to take 1/BUSY_SHARE of the time, up to MAX_BACK_OFF intervals apart. */
#define BUSY_SHARE 10
#define MAX_BACK_OFF 32
#define MEMBERS_CHECK_NS (250 * NS_PER_MS)
/* A new publisher has this long to take its lock, after which another is started. */
#define START_NS (500 * NS_PER_MS)
#define REQUEST_POLL_NS NS_PER_MS

static void name_node_file(const struct spool_state *state, char path[NODE_PATH_SIZE])
{
	char host[sizeof(state->host)];

	snprintf(host, sizeof(host), "%.*s", (int)sizeof(host) - 1, state->host);
	text_make_file_name(host);
	snprintf(path, NODE_PATH_SIZE, "%.*s/%s.%" PRIx64 NODE_FILE_SUFFIX,
		 (int)sizeof(state->job_dir) - 1, state->job_dir, host, LOAD(state->id));
}

/* The directory is created only once, so that it does not reappear after the user removes it. */
static int make_job_dir(struct spool_state *state)
{
	char dir[sizeof(state->job_dir)], real[PATH_MAX];
	int error;

	if (*state->real_job_dir || LOAD(state->published))
		return 0;
	TEXT_COPY(dir, state->job_dir);
	error = private_dir_make(dir);
	STORE(state->is_refused, error == -EACCES || error == -EPERM || error == -EROFS ||
					 error == -ELOOP || error == -ENOTDIR || error == -ENOENT);
	if (!error)
		TEXT_COPY(state->real_job_dir, realpath(dir, real) ? real : dir);
	return error;
}

static bool user_removed_records(const struct spool_state *state)
{
	char path[NODE_PATH_SIZE];

	name_node_file(state, path);
	if (!LOAD(state->published))
		*strrchr(path, '/') = '\0';
	return access(path, F_OK) && errno == ENOENT;
}

static void add_record(const char *path, void *writer)
{
	node_writer_add(writer, path);
}

static int write_node_file(const struct spool *spool)
{
	struct spool_state *state = spool->state;
	char path[NODE_PATH_SIZE];
	struct node_writer writer;
	int error;

	name_node_file(state, path);
	node_writer_begin(&writer, path);
	spool_each_record(spool, add_record, &writer);
	error = node_writer_finish(&writer, max_u64(LOAD(state->period), LOAD(state->interval)));
	if (!error)
		STORE(state->published, 1);
	return error;
}

/* A jitter of 25% keeps the nodes of a job from reaching the file server together. */
static void schedule(struct spool_state *state, uint64_t began, bool failed)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC), interval = LOAD(state->interval);
	uint64_t period = failed ? 2 * LOAD(state->period) : BUSY_SHARE * (now - began);
	bool is_first = !LOAD(state->due);

	period = min_u64(max_u64(period, interval), MAX_BACK_OFF * interval);
	STORE(state->period, period);
	STORE(state->due, is_first ? now + SECOND_UPDATE_NS :
				     now + period / 4 * 3 + spool_random() % (period / 2 + 1));
}

/* Returns true if this was the last update, because the spool has no members left. */
static bool update(const struct spool *spool)
{
	struct spool_state *state = spool->state;
	uint32_t requested = LOAD_ACQUIRE(state->requested);
	bool is_last = !spool_has(spool, SPOOL_MEMBER),
	     removes = is_last && LOAD(state->may_be_removed);
	uint64_t began = clock_ns(CLOCK_MONOTONIC);
	int error = 0;

	STORE(state->update_began, began);
	if (LOAD_ACQUIRE(state->id))
		error = make_job_dir(state);
	if (LOAD(state->id) && !error && !(is_last && user_removed_records(state)))
		error = write_node_file(spool);
	STORE_RELEASE(state->error, error);
	/*
	 * A spool that can never be published is removed too, or it would fill the node's memory.
	 */
	if (removes && (!error || LOAD(state->is_refused)))
		spool_remove(spool);
	schedule(state, began, error);
	STORE(state->update_began, 0);
	STORE_RELEASE(state->served, requested);
	return is_last;
}

static void await_next_update(const struct spool *spool)
{
	struct spool_state *state = spool->state;
	uint32_t served = LOAD(state->served);
	uint64_t left;

	while (LOAD(state->requested) == served && spool_has(spool, SPOOL_MEMBER) &&
	       (left = elapsed(clock_ns(CLOCK_MONOTONIC), LOAD(state->due))))
		futex_wait(&state->requested, served, min_u64(left, MEMBERS_CHECK_NS));
}

void publisher_run(const char *spool_path, enum publishing how)
{
	struct spool spool;

	if (spool_open(&spool, spool_path, SPOOL_PUBLISHER))
		return;
	STORE(spool.state->publisher_started, 0);
	while (!update(&spool) && how == PUBLISH_UNTIL_EMPTY)
		await_next_update(&spool);
	spool_close(&spool);
}

static void sweep(const char *path, void *arg UNUSED)
{
	struct spool spool;

	if (spool_open(&spool, path, SPOOL_VISITOR))
		return;
	/* A spool with no id is still being created. */
	if (LOAD(spool.state->id) && !spool_has(&spool, SPOOL_MEMBER)) {
		STORE(spool.state->may_be_removed, true);
		publisher_run(path, PUBLISH_ONCE);
	}
	spool_close(&spool);
}

void publisher_sweep(const char *root)
{
	spool_each(root, sweep, NULL);
}

bool publisher_is_missing(const struct spool *spool)
{
	uint64_t started = LOAD(spool->state->publisher_started), now = clock_ns(CLOCK_MONOTONIC);

	return (!started || elapsed(started, now) > START_NS) &&
	       !spool_has(spool, SPOOL_PUBLISHER) &&
	       __atomic_compare_exchange_n(&spool->state->publisher_started, &started, now, false,
					   __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

int publisher_request(const struct spool *spool, uint64_t timeout,
		      void (*start)(const struct spool *spool))
{
	struct spool_state *state = spool->state;
	uint32_t request = __atomic_add_fetch(&state->requested, 1, __ATOMIC_ACQ_REL);
	uint64_t asked = clock_ns(CLOCK_MONOTONIC);

	futex_wake(&state->requested);
	while ((int32_t)(LOAD_ACQUIRE(state->served) - request) < 0 &&
	       !LOAD_ACQUIRE(state->is_removed)) {
		uint64_t began = LOAD(state->update_began);

		if (publisher_is_missing(spool)) {
			STORE(state->update_began, 0);
			start(spool);
		} else if (elapsed(began ? min_u64(began, asked) : asked,
				   clock_ns(CLOCK_MONOTONIC)) > timeout) {
			return -ETIMEDOUT;
		}
		sleep_ns(REQUEST_POLL_NS);
	}
	return LOAD_ACQUIRE(state->error);
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/perf/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "prov/core/libfabric.h"
#include "prov/perf/mapping.h"
#include "prov/perf/publish.h"
#include "src/job/settings.h"
#include "src/system/signals.h"
#include "src/system/system.h"
#include "src/text/secrets.h"
#include "src/text/text.h"

/* This much space is kept for BLOCK_NOTE, so that a full record can still say that it is full. */
#define SPACE_FOR_NOTES 512
#define LINKS_AT_ONCE 4096

struct writer writer;
unsigned int perf_slot;

static struct state {
	pthread_mutex_t lock;
	const char *saved_in;
	struct block_link *last[BLOCK_TYPE_COUNT];
	struct block_link *spare_links;
	size_t spare_count;
} state = { .lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP };

static struct {
	size_t limit;
	uint32_t sample;
	const char *pmu;
	bool forked;
} config;

void writer_configure(uint32_t sample, const char *pmu)
{
	config.limit = setting_value(SETTING_PERF_LIMIT);
	config.sample = sample;
	config.pmu = pmu;
	publish_configure();
}

static void describe_command(struct record_header *header)
{
	char arguments[4 * sizeof(header->command)];
	ssize_t len = read_small_file(arguments, sizeof(arguments), "/proc/self/cmdline");

	secrets_mask_arguments(header->command, sizeof(header->command), arguments,
			       len > 0 ? (size_t)len : 0);
	record_name_program(header, arguments);
}

static void describe_process(struct record_header *header)
{
	const struct fiscope_job *job = fiscope_job();

	describe_command(header);
	memcpy(header->magic, RECORD_MAGIC, sizeof(header->magic));
	header->version = RECORD_VERSION;
	header->libfabric_version = fiscope_libfabric()->version();
	header->flags = config.forked ? RECORD_FORKED : 0;
	header->rank = job->rank;
	header->size = job->size;
	header->local_rank = job->local_rank;
	header->pid = getpid();
	header->started = header->heartbeat = fiscope_now();
	header->wall_offset = fiscope_wall_time(0);
	header->sample = config.sample;
	TEXT_COPY(header->host, job->host);
	TEXT_COPY(header->job, job->id);
	TEXT_COPY(header->clock, fiscope_clock_name());
	TEXT_COPY(header->pmu, config.pmu);
	TEXT_COPY(header->hooks, secure_getenv("FI_HOOK"));
}

/* Returns NULL with errno set, or with errno 0 after a message. */
static struct record_header *create_saved(struct record_header *start, const char *dir,
					  bool is_published)
{
	char name[NAME_MAX], path[PATH_MAX];

	/* The time distinguishes processes that had the same pid. */
	snprintf(name, sizeof(name), "%s.%d.%" PRIx64 RECORD_SUFFIX, start->host, start->pid,
		 fiscope_wall_time(start->started));
	text_make_file_name(name);
	snprintf(path, sizeof(path), "%s/%s", dir, name);
	if (is_published && !publish_plan(start, dir, name)) {
		errno = 0;
		return NULL;
	}
	return mapping_create_file(start, is_published ? start->local_path : path, config.limit);
}

struct record_header *writer_open(void)
{
	const char *destination = publish_destination();
	const char *dir = destination ? destination : fiscope_job_dir();
	struct record_header start = { 0 }, *header;
	bool created = false;
	struct deferral signals;
	int error = 0;

	signals_defer(&signals);
	pthread_mutex_lock(&state.lock);
	header = writer.header;
	if (!header) {
		describe_process(&start);
		header = dir ? create_saved(&start, dir, destination) : NULL;
		if (header) {
			state.saved_in = dir;
		} else {
			error = dir ? errno : 0;
			header = mapping_create_private(&start, config.limit);
			header->flags &= ~(uint64_t)RECORD_PUBLISHED;
		}
		created = true;
		STORE_RELEASE(writer.header, header);
	}
	pthread_mutex_unlock(&state.lock);
	if (error)
		fiscope_warn("no-record", "cannot write a record in %s: %s; nothing is saved",
			     start.flags & RECORD_PUBLISHED ? start.local_path : dir,
			     strerror(error));
	if (created)
		publish_first();
	signals_resume(&signals);
	return header;
}

const char *writer_saved_in(void)
{
	return state.saved_in;
}

/* This uses mmap(), since malloc() would reserve a 64 MiB arena for the ticker thread. */
static bool have_spare_link(void)
{
	void *links;

	if (state.spare_count)
		return true;
	links = mmap(NULL, LINKS_AT_ONCE * sizeof(struct block_link), PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (links == MAP_FAILED)
		return false;
	state.spare_links = links;
	state.spare_count = LINKS_AT_ONCE;
	return true;
}

static void list_block(enum block_type type, void *block)
{
	struct block_link *link = state.spare_links++;

	state.spare_count--;
	link->block = block;
	if (state.last[type])
		STORE_RELEASE(state.last[type]->next, link);
	else
		STORE_RELEASE(writer.first[type], link);
	state.last[type] = link;
}

static void *append(const struct new_block *contents, const char **problem)
{
	size_t size = contents->fixed_size + contents->tail_size + contents->zeroes;
	char *block;

	if (!have_spare_link()) {
		*problem = strerror(ENOMEM);
		return NULL;
	}
	size = (size + RECORD_ALIGNMENT - 1) / RECORD_ALIGNMENT * RECORD_ALIGNMENT;
	block = mapping_reserve(size, contents->type == BLOCK_NOTE ? 0 : SPACE_FOR_NOTES, problem);
	if (!block)
		return NULL;
	memcpy(block, contents->fixed, contents->fixed_size);
	if (contents->tail_size)
		memcpy(block + contents->fixed_size, contents->tail, contents->tail_size);
	*(struct block *)(void *)block = (struct block){ contents->type, (uint32_t)size };
	if (contents->type == BLOCK_NAME || contents->type == BLOCK_MPI_LAYER)
		STORE(writer_header()->names_end, mapping_used() + size);
	mapping_commit(size);
	list_block(contents->type, block);
	return block;
}

static void *add_with_lock(const struct new_block *contents, const uint64_t *key, bool reuse)
{
	struct record_header *header = writer_header();
	const char *problem = NULL;
	bool unlisted = false;
	void *block;

	/* The lock fails if this thread holds it, as when a fault's handler has called exit(). */
	if (pthread_mutex_lock(&state.lock))
		return NULL;
	block = reuse ? writer_find(*key) : NULL;
	if (!block) {
		block = append(contents, &problem);
		/*
		 * If map_put() fails, the block stays in the record, and the next use of its key
		 * adds another.
		 */
		if (block && key)
			unlisted = map_put(&writer.blocks, *key, block);
	}
	pthread_mutex_unlock(&state.lock);
	/* Only flow rules use writer_supersede(), and their later hits find the block by key. */
	if (unlisted && !reuse)
		fiscope_warn("hits-unrecorded", "out of memory: some rules' hits are not recorded");
	if (!block &&
	    !(__atomic_fetch_or(&header->flags, RECORD_FULL, __ATOMIC_RELAXED) & RECORD_FULL))
		fiscope_warn("record-full", "the record cannot grow: %s; it will be incomplete",
			     problem);
	return block;
}

static void *add(const struct new_block *contents, const uint64_t *key, bool reuse)
{
	struct deferral signals;
	void *block;

	signals_defer(&signals);
	block = add_with_lock(contents, key, reuse);
	signals_resume(&signals);
	return block;
}

void *writer_append(const struct new_block *contents)
{
	return add(contents, NULL, false);
}

void *writer_intern(uint64_t key, const struct new_block *contents)
{
	return add(contents, &key, true);
}

void *writer_supersede(uint64_t key, const struct new_block *contents)
{
	return add(contents, &key, false);
}

bool writer_is_under(unsigned int percent)
{
	return mapping_used() < config.limit / 100 * percent;
}

void writer_heartbeat(uint64_t now)
{
	STORE(writer.header->wall_offset, fiscope_wall_time(0));
	STORE(writer.header->heartbeat, now);
}

void writer_exit(void)
{
	bool is_published = LOAD(writer.header->flags) & RECORD_PUBLISHED;

	writer_heartbeat(fiscope_now());
	__atomic_fetch_or(&writer.header->flags, RECORD_EXITED, __ATOMIC_RELEASE);
	if (!publish_last())
		state.saved_in = NULL;
	if (is_published || !mapping_was_deleted())
		return;
	say("the record in %s was deleted while the job ran", state.saved_in);
	state.saved_in = NULL;
}

void writer_forked(void)
{
	/* A signal handler that forks may return to a look-up in the parent's map. */
	static struct map inherited;

	map_free(&inherited);
	inherited = writer.blocks;
	mapping_forked();
	writer = (struct writer){ 0 };
	state = (struct state){ .lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP };
	config.forked = true;
	publish_forked();
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/job.h"

#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"
#include "util/model/corrections.h"
#include "util/model/inherited_ranks.h"
#include "util/model/processes.h"

static const struct part *const parts[] = {
#define PART(name) &name##_part,
#include "util/model/parts.def"
#undef PART
};

struct loading {
	struct job *job;
	struct address_book book;
	char **paths; /* of the book's members */
	size_t path_count;
	struct rank_claim *claims; /* the same */
	size_t claim_count;
	size_t reads;
	size_t reads_wanted;
};

static bool read_record(struct loading *loading, struct record *record, const char *path)
{
	const char *problem = record_load(record, path);
	struct job *job = loading->job;

	if (job->options.progress)
		job->options.progress(++loading->reads, loading->reads_wanted);
	if (problem)
		*PUSH(job->damaged, job->damaged_count) =
			(struct damaged_record){ must_format("%s", path),
						 must_format("%s", problem) };
	return !problem;
}

static void add_member(const char *path, void *arg)
{
	struct loading *loading = arg;
	struct job *job = loading->job;
	struct record record;

	if (!read_record(loading, &record, path))
		return;
	if (address_book_add(&loading->book, record.header))
		must_exist(NULL);
	*PUSH(loading->paths, loading->path_count) = must_format("%s", path);
	*PUSH(loading->claims, loading->claim_count) = rank_claim_of(&record);
	job->start = min_u64(job->start, record.header->started + record.header->wall_offset);
	job->end = max_u64(job->end, record.now + record.header->wall_offset);
	record_free(&record);
}

static struct peer identify(const struct job *job, const struct record_header *header,
			    struct address address)
{
	const struct member *member = address_book_find(job->book, header->host, &address);

	return (struct peer){ .rank = member ? member->rank : NO_RANK,
			      .on_same_host = member && !strcmp(member->host, header->host),
			      .address = address };
}

static void identify_peers(struct job *job, const struct record_header *header)
{
	RECORD_EACH (record_peer, block, header, BLOCK_PEER) {
		struct peer *peer = map_intern(&job->peer_ids, block->id, sizeof(*peer));

		*peer = identify(job, header,
				 address_parse(block->addr_format, block->address, block->len));
	}
}

struct peer job_peer_at(const struct job *job, const struct record *record,
			const struct record_address *address)
{
	return identify(job, record->header,
			address_parse(address->format, address->bytes,
				      min_u64(address->len, sizeof(address->bytes))));
}

static void merge_member(struct loading *loading, size_t index)
{
	const struct member *member = &loading->book.members[index];
	struct job *job = loading->job;
	struct record record;

	if (!read_record(loading, &record, loading->paths[index]))
		return;
	*PUSH(job->processes, job->process_count) =
		(struct process){ .rank = member->rank, .rank_assigned = member->rank_assigned };
	TEXT_COPY(record.header->job, loading->claims[index].job);
	record_correct(&record);
	identify_peers(job, record.header);
	process_read(&job->processes[job->process_count - 1], &record);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		parts[i]->merge(job, &record, job->process_count - 1);
	map_free_values(&job->peer_ids);
	record_free(&record);
}

static int merge_directory(struct job *job, const char *dir)
{
	int count = job->options.progress ? record_dir_each(dir, NULL, NULL) : 0;
	struct loading loading = { .job = job, .reads_wanted = count > 0 ? 2 * (size_t)count : 0 };

	count = record_dir_each(dir, add_member, &loading);
	drop_inherited_ranks(&loading.book, loading.claims);
	if (address_book_assign_ranks(&loading.book))
		must_exist(NULL);
	job->size = loading.book.size;
	job->book = &loading.book;
	for (size_t i = 0; i < loading.path_count; i++) {
		merge_member(&loading, i);
		free(loading.paths[i]);
	}
	free(loading.paths);
	free(loading.claims);
	job->book = NULL;
	address_book_free(&loading.book);
	return count;
}

int job_load(struct job *job, const char *dir, const struct job_options *options)
{
	int count;

	*job = (struct job){ .dir = must_format("%s", dir),
			     .options = *options,
			     .start = UINT64_MAX };
#define PART(name) job->name = must_calloc(1, name##_part.size);
#include "util/model/parts.def"
#undef PART
	count = merge_directory(job, dir);
	processes_sort(job);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i]->finish && job->process_count)
			parts[i]->finish(job);
	return count;
}

static void free_part(struct job *job, const struct part *part, void *state)
{
	if (state && part->free)
		part->free(job);
	free(state);
}

void job_free(struct job *job)
{
#define PART(name) free_part(job, &name##_part, job->name);
#include "util/model/parts.def"
#undef PART
	processes_free(job);
	for (size_t i = 0; i < job->damaged_count; i++) {
		free(job->damaged[i].path);
		free(job->damaged[i].problem);
	}
	free(job->damaged);
	free(job->dir);
}

const struct peer *job_peer(const struct job *job, uint32_t id)
{
	static const struct peer anyone = { .rank = NO_RANK };
	static const struct peer stranger = { .rank = NO_RANK, .address.text = "unknown" };
	static const struct peer departed = { .rank = NO_RANK, .address.text = "departed peers" };
	const struct peer *peer = id == PEER_DEPARTED ? &departed : map_get(&job->peer_ids, id);

	return !id ? &anyone : peer ? peer : &stranger;
}

bool job_admits(const struct job *job, size_t process, struct category category)
{
	return filter_admits(&job->options.filter, job->processes[process].rank, category.code,
			     job_peer(job, category.peer)->rank);
}

bool job_shows(const struct job *job, const struct process *process)
{
	return rank_set_admits(&job->options.filter.ranks, process->rank);
}

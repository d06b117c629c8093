/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/report/job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/system.h"
#include "src/text.h"
#include "util/install.h"
#include "util/report/rules.h"

#define PROGRESS_DELAY_NS (100 * NS_PER_MS)
#define PROGRESS_STEP_NS (100 * NS_PER_MS)

/* In the order of printing. A section may use what those before it have finished. */
static const struct section *const sections[] = {
	&processes_section, &findings_section, &ops_section,	   &traffic_section,
	&peers_section,	    &pending_section,  &pace_section,	   &slow_links_section,
	&stalls_section,    &errors_section,   &resources_section, &rules_section,
	&nics_section,	    &ports_section,    &notes_section,
};

#define EACH_SECTION(function, ...)                       \
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) \
		if (sections[i]->function)                \
	sections[i]->function(__VA_ARGS__)

struct loading {
	struct job *job;
	struct roster roster;
	char **paths; /* of the roster's members */
	size_t path_count;
	size_t reads;
	size_t reads_wanted;
	uint64_t bar_due; /* 0 if there is to be no bar */
	bool bar_drawn;
};

static void draw_bar(struct loading *loading)
{
	static const char full[] = "##############################";
	size_t width = sizeof(full) - 1, done = min_u64(loading->reads, loading->reads_wanted);
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (!loading->bar_due || now < loading->bar_due || !done)
		return;
	loading->bar_due = now + PROGRESS_STEP_NS;
	loading->bar_drawn = true;
	fprintf(stderr, "\rMerging records [%-*.*s] %3zu%%", (int)width,
		(int)(done * width / loading->reads_wanted), full,
		done * 100 / loading->reads_wanted);
}

static void erase_bar(struct loading *loading)
{
	if (loading->bar_drawn)
		fputs("\r\033[K", stderr);
	loading->bar_drawn = false;
}

static bool read_record(struct loading *loading, struct record *record, const char *path)
{
	const char *problem = record_load(record, path);

	loading->reads++;
	draw_bar(loading);
	if (!problem)
		return true;
	erase_bar(loading);
	if (!loading->job->options.quiet)
		say("skipping %s: %s", path, problem);
	job_add_finding(loading->job, "damaged-record", "The record %s was left out: %s.", path,
			problem);
	return false;
}

static void enrol(const char *path, void *arg)
{
	struct loading *loading = arg;
	struct job *job = loading->job;
	struct record record;

	if (!read_record(loading, &record, path))
		return;
	if (roster_add(&loading->roster, record.header))
		must_exist(NULL);
	*PUSH(loading->paths, loading->path_count) = must_format("%s", path);
	job->start = min_u64(job->start, record.header->started + record.header->wall_offset);
	job->end = max_u64(job->end, record.now + record.header->wall_offset);
	record_free(&record);
}

static void identify_peers(struct job *job, const struct roster *roster,
			   const struct record_header *header)
{
	RECORD_EACH (record_peer, block, header, BLOCK_PEER) {
		struct peer *peer = map_intern(&job->peer_ids, block->id, sizeof(*peer));
		const struct member *member;

		peer->address = address_parse(block->addr_format, block->address, block->len);
		member = roster_find(roster, header->host, &peer->address);
		peer->rank = member ? member->rank : NO_RANK;
		peer->on_same_host = member && !strcmp(member->host, header->host);
	}
}

static void merge_member(struct loading *loading, size_t index)
{
	const struct member *member = &loading->roster.members[index];
	struct job *job = loading->job;
	struct record record;

	if (!read_record(loading, &record, loading->paths[index]))
		return;
	*PUSH(job->processes, job->process_count) =
		(struct process){ .rank = member->rank, .rank_assigned = member->rank_assigned };
	identify_peers(job, &loading->roster, record.header);
	EACH_SECTION(merge, job, &record, job->process_count - 1);
	map_free_values(&job->peer_ids);
	record_free(&record);
}

/* Returns the number of records, good or bad, or -errno. */
static int merge_directory(struct job *job, const char *dir)
{
	struct loading loading = { .job = job };
	int count;

	if (!job->options.quiet && isatty(STDERR_FILENO)) {
		count = record_dir_each(dir, NULL, NULL);
		loading.reads_wanted = count > 0 ? 2 * (size_t)count : 0;
		loading.bar_due = clock_ns(CLOCK_MONOTONIC) + PROGRESS_DELAY_NS;
	}
	count = record_dir_each(dir, enrol, &loading);
	if (roster_assign_ranks(&loading.roster))
		must_exist(NULL);
	job->size = loading.roster.size;
	for (size_t i = 0; i < loading.path_count; i++) {
		merge_member(&loading, i);
		free(loading.paths[i]);
	}
	erase_bar(&loading);
	free(loading.paths);
	roster_free(&loading.roster);
	return count;
}

static bool shows_any_rank(const struct job *job)
{
	for (size_t i = 0; i < job->process_count; i++)
		if (job_shows(job, &job->processes[i]))
			return true;
	return false;
}

static void explain_failure(const struct job *job, const char *dir, int count)
{
	if (count < 0)
		say("cannot read the job directory %s: %s", dir, strerror(-count));
	else if (job->process_count)
		say("%s holds no record of a rank that --rank names", dir);
	else
		say("%s holds no %srecords", dir, count ? "readable " : "");
	if (!count)
		fputs(mpi_advice, stderr);
}

int job_load_with(struct job *job, const char *dir, const struct job_options *options)
{
	int count;

	*job = (struct job){ .options = *options, .start = UINT64_MAX };
	count = merge_directory(job, dir);
	if (job->process_count)
		EACH_SECTION(finish, job);
	if (shows_any_rank(job))
		return 0;
	if (!options->quiet)
		explain_failure(job, dir, count);
	job_free(job);
	return -1;
}

int job_load(struct job *job, const char *dir)
{
	return job_load_with(job, dir, &(struct job_options){ 0 });
}

const struct peer *job_peer(const struct job *job, uint32_t id)
{
	static const struct peer anyone = { .rank = NO_RANK };
	static const struct peer stranger = { .rank = NO_RANK, .address.text = "unknown" };
	const struct peer *peer = map_get(&job->peer_ids, id);

	return !id ? &anyone : peer ? peer : &stranger;
}

bool job_admits(const struct job *job, size_t process, struct subject subject)
{
	return filter_admits(&job->options.filter, job->processes[process].rank, subject.code,
			     job_peer(job, subject.peer)->rank);
}

bool job_shows(const struct job *job, const struct process *process)
{
	return rank_set_admits(&job->options.filter.ranks, process->rank);
}

void job_free(struct job *job)
{
	EACH_SECTION(free, job);
}

void job_print_text(const struct job *job, FILE *out)
{
	if (rules_warning(job))
		fprintf(out, "%s\n", rules_warning(job));
	EACH_SECTION(text, job, out);
}

void job_print_tables(const struct job *job, FILE *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (sections[i]->text && sections[i] != &processes_section &&
		    sections[i] != &findings_section)
			sections[i]->text(job, out);
}

void job_print_json(const struct job *job, FILE *out)
{
	struct json json = { .out = out };

	json_open_object(&json, NULL);
	json_uint(&json, "schema", JSON_SCHEMA);
	EACH_SECTION(json, job, &json);
	json_close_object(&json);
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/peers.h"

#include <stdlib.h>

#include "util/command/pipeline.h"

static void read_links(const struct job *job, const struct record *record, struct process *process)
{
	links_read(&process->links, LINKS_OF_LIBFABRIC, job, record, process);
	links_summarize(&process->links, job, process);
}

static void read_mpi_links(const struct job *job, const struct record *record,
			   struct process *process)
{
	links_read(&process->mpi_links, LINKS_OF_MPI, job, record, process);
	links_summarize(&process->mpi_links, job, process);
}

static void take_links(struct peers *peers, struct links *links, int rank)
{
	size_t first = peers->link_count, old_count = peers->link_count;

	for (size_t i = 0; i < links->count; i++)
		*PUSH(peers->links, peers->link_count) = links->list[i];
	free(links->list);
	links->list = NULL;
	links->count = 0;
	/* A rank can have several processes. */
	while (first && peers->links[first - 1].from == rank)
		first--;
	if (first < old_count)
		peers->link_count =
			first + links_coalesce(&peers->links[first], peers->link_count - first);
	peers->totals.count += links->totals.count;
	peers->totals.bytes += links->totals.bytes;
	peers->totals.bytes_within_nodes += links->totals.bytes_within_nodes;
	peers->totals.omitted += links->totals.omitted;
	peers->totals.has_reads |= links->totals.has_reads;
	peers->totals.has_local_links |= links->totals.has_local_links;
}

static void merge(struct job *job, const struct record *record, size_t index)
{
	struct process *process = &job->processes[index];

	take_links(job->peers, &process->links, process->rank);
	if (job->options.detail)
		link_details_merge(job, record, index);
}

static void merge_mpi(struct job *job, const struct record *record UNUSED, size_t index)
{
	job->mpi_peers->pairs.layer = LINKS_OF_MPI;
	take_links(&job->mpi_peers->pairs, &job->processes[index].mpi_links,
		   job->processes[index].rank);
}

static void finish(struct job *job)
{
	link_details_finish(job->peers);
}

const struct link *peers_link(const struct peers *peers, int from, int to)
{
	struct link wanted = { .from = from, .to = to };

	if (!peers->link_count)
		return NULL;
	return bsearch(&wanted, peers->links, peers->link_count, sizeof(wanted), links_by_ranks);
}

bool link_is_within_node(const struct job *job, const struct link *link)
{
	const char *from = job_host_of(job, link->from), *to = job_host_of(job, link->to);

	return from && to && !strcmp(from, to);
}

struct visiting {
	const struct job *job;
	enum link_layer layer;
	void (*visit)(const struct link *link, void *arg);
	void *arg;
};

/* Reads the links of all of a rank's processes when called for its first, and else does nothing. */
static void read_again(size_t first, void *state, void *arg)
{
	const struct visiting *visiting = arg;
	const struct job *job = visiting->job;
	int rank = job->processes[first].rank;
	struct links *links = state;

	if (first && job->processes[first - 1].rank == rank)
		return;
	for (size_t i = first; i < job->process_count && job->processes[i].rank == rank; i++) {
		struct process process = job->processes[i];
		struct record record;

		process_reopen(job, &process, &record);
		links_read(links, visiting->layer, job, &record, &process);
		process_close(&process, &record);
	}
	links->count = links_coalesce(links->list, links->count);
}

static void visit_links(size_t index UNUSED, void *state, void *arg)
{
	const struct visiting *visiting = arg;
	struct links *links = state;

	for (size_t i = 0; i < links->count; i++)
		visiting->visit(&links->list[i], visiting->arg);
	free(links->list);
}

void peers_each(const struct job *job, const struct peers *peers,
		void (*visit)(const struct link *link, void *arg), void *arg)
{
	static const struct pipeline_step steps[] = { { .run = read_again },
						      { .run = visit_links, .takes_turns = true } };

	if (peers->totals.omitted)
		pipeline_run(&(struct pipeline){ steps, ARRAY_SIZE(steps), sizeof(struct links) },
			     job->process_count,
			     &(struct visiting){ job, peers->layer, visit, arg });
	else
		for (size_t i = 0; i < peers->link_count; i++)
			visit(&peers->links[i], arg);
}

static void free_peers(struct job *job)
{
	free(job->peers->links);
	free(job->peers->details);
}

static void free_mpi_peers(struct job *job)
{
	free(job->mpi_peers->pairs.links);
}

const struct part peers_part = {
	.size = sizeof(struct peers),
	.read = read_links,
	.merge = merge,
	.finish = finish,
	.free = free_peers,
};

const struct part mpi_peers_part = {
	.size = sizeof(struct mpi_peers),
	.read = read_mpi_links,
	.merge = merge_mpi,
	.free = free_mpi_peers,
};

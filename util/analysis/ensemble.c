/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/analysis/ensemble.h"

#include <math.h>
#include <stdlib.h>

#include "util/analysis/intervals.h"

/* ensemble.h defines a member and slack, and intervals.h an interval and a visit. */

/* A rank seldom uses a peer or a communicator if it uses another this many times as often. */
#define SELDOM 10
#define MIN_VISITS_OF_LOOP 3

struct node {
	struct node *parent; /* A root has none, and stands for its member. */
	bool has_slack;
	double slack_ns;
};

static uint64_t rank_key(int rank)
{
	return hash_u64(~(uint64_t)rank);
}

static struct node *root_of(struct node *node)
{
	for (; node->parent; node = node->parent)
		if (node->parent->parent)
			node->parent = node->parent->parent;
	return node;
}

static struct node *member_of(struct ensemble *ensemble, uint64_t key)
{
	return root_of(map_intern(&ensemble->nodes, key, sizeof(struct node)));
}

static void join(struct ensemble *ensemble, int rank, uint64_t key)
{
	struct node *own = member_of(ensemble, rank_key(rank)), *other = member_of(ensemble, key);

	if (own != other)
		own->parent = other;
}

/* A rank may be tied to any other if its partners are unknown. */
static void merge(struct job *job, const struct record *record, size_t index)
{
	int rank = job->processes[index].rank;
	uint64_t most = 0;

	RECORD_EACH (record_mpi_comm, comm, record->header, BLOCK_MPI_COMM)
		most = max_u64(most, comm->collectives);
	RECORD_EACH (record_mpi_channel, channel, record->header, BLOCK_MPI_CHANNEL)
		most = max_u64(most, channel->sent + channel->received);
	if (!most)
		join(job->ensemble, rank, WORLD_COMM_KEY);
	RECORD_EACH (record_mpi_comm, comm, record->header, BLOCK_MPI_COMM)
		if (comm->collectives > most / SELDOM)
			join(job->ensemble, rank, comm->key ? comm->key : WORLD_COMM_KEY);
	RECORD_EACH (record_mpi_channel, channel, record->header, BLOCK_MPI_CHANNEL)
		if (channel->sent + channel->received > most / SELDOM)
			join(job->ensemble, rank,
			     channel->peer >= 0 ? rank_key(channel->peer) : WORLD_COMM_KEY);
}

/* These divide one rank's time. A loop here excludes the calls in which all ranks meet. */
struct loop_time {
	double ns;
	double shared_ns; /* This part of ns is in intervals that other ranks pass as well. */
	double other_wait_ns; /* The rank waited this long outside its loops. */
};

/* Returns whether all ranks meet repeatedly at the end of the interval. */
static bool add_interval(const struct intervals *intervals, const struct interval *interval,
			 struct loop_time *times)
{
	bool repeats = interval->most_visits >= MIN_VISITS_OF_LOOP;
	bool is_meeting = interval_waits_for_all(intervals, interval);

	for (size_t i = 0; i < interval->time_count; i++) {
		struct interval_time time = interval->times[i];
		double ns = time.outside_ns + time.inside_ns;

		if (!repeats || is_meeting) {
			times[time.place].other_wait_ns += time.inside_ns;
			continue;
		}
		times[time.place].ns += ns;
		times[time.place].shared_ns += interval->rank_count > 1 ? ns : 0;
	}
	return repeats && is_meeting && interval->time_count;
}

/* A member has as much slack as the rank of it that has least. */
static void set_slack(struct job *job, const struct loop_time *times)
{
	const struct intervals *intervals = job->intervals;
	double longest_loops = 0, run = 0;

	/* A loop that one rank runs alone, such as a final output, may follow the others' loops. */
	for (size_t place = 0; place < intervals->count; place++) {
		longest_loops = fmax(longest_loops, times[place].shared_ns);
		run = fmax(run, intervals->totals[place].outside_ns +
					intervals->totals[place].inside_ns);
	}
	for (size_t place = 0; place < intervals->count; place++) {
		struct interval_time total = intervals->totals[place];
		struct node *member =
			member_of(job->ensemble, rank_key(intervals_process(job, place)->rank));
		double waited =
			times[place].other_wait_ns + run - total.outside_ns - total.inside_ns;
		double slack = fmax(fmin(longest_loops - times[place].ns, waited), 0);

		member->slack_ns = member->has_slack ? fmin(member->slack_ns, slack) : slack;
		member->has_slack = true;
	}
}

static void finish(struct job *job)
{
	const struct intervals *intervals = job->intervals;
	struct loop_time *times = must_calloc(intervals->count, sizeof(*times));
	const struct interval *interval;
	size_t meetings = 0;

	for (size_t at = 0; (interval = map_next(&intervals->by_end, &at));)
		meetings += interval->end && add_interval(intervals, interval, times);
	/* If the members meet at several places, a different one may be the last at each. */
	if (meetings <= 1)
		set_slack(job, times);
	free(times);
}

double ensemble_slack(const struct job *job, const struct process *process)
{
	return member_of(job->ensemble, rank_key(process->rank))->slack_ns;
}

static void free_ensemble(struct job *job)
{
	map_free_values(&job->ensemble->nodes);
}

const struct part ensemble_part = {
	.size = sizeof(struct ensemble),
	.merge = merge,
	.finish = finish,
	.free = free_ensemble,
};

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Ranks that wait for each other in different collectives. The collective that is due is the one
 * that most ranks are in or have just passed, and whoever it waits for elsewhere is the odd one.
 */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/findings/causes.h"

#define PARTIES_TOLD 3
#define FINALIZE UINT64_MAX

/* The ranks that are in one collective on one communicator. */
struct party {
	uint64_t key;
	size_t example;
	int *ranks;
	size_t count;
};

struct survey {
	struct graph *graph;
	const struct group *group;
	bool by_call; /* else by tag, which is not the same throughout some collectives */
	struct map parties;
	struct map passed; /* how many ranks were last in each collective, by tag */
};

static uint64_t key_by_tag(const struct mpi_envelope *mpi)
{
	return ((uint64_t)mpi->communicator << 32 | (uint32_t)mpi->tag) + 1;
}

static bool is_in_call(const struct graph *graph, size_t node)
{
	return *phrase_inside(graph, node).text && is_collective_call(site_of(graph->job, node));
}

/* 0 if it is in none. */
static uint64_t key_of(const struct survey *survey, size_t node)
{
	const struct transfer *wait = collective_wait(&survey->graph->nodes[node]);
	const char *call;

	if (survey->graph->nodes[node].standing.is_finalizing)
		return FINALIZE;
	if (!wait || !survey->by_call)
		return wait ? key_by_tag(&wait->mpi) : 0;
	call = site_of(survey->graph->job, node)->call;
	return hash_bytes(call, strlen(call)) + wait->mpi.communicator;
}

static uint64_t previous_of(const struct graph *graph, size_t node)
{
	const struct transfer *wait = collective_wait(&graph->nodes[node]);
	const struct backlog *backlog = backlog_at(graph, node);

	for (size_t i = backlog->history_count; i--;) {
		const struct mpi_envelope *mpi = &backlog->history[i].mpi;

		if (mpi->internal && (!wait || key_by_tag(mpi) != key_by_tag(&wait->mpi)))
			return key_by_tag(mpi);
	}
	return 0;
}

static void take_survey(struct survey *survey)
{
	const struct group *group = survey->group;
	const struct graph *graph = survey->graph;

	survey->by_call = true;
	for (size_t i = 0; i < group->count; i++)
		survey->by_call &= !collective_wait(&graph->nodes[group->members[i]]) ||
				   is_in_call(graph, group->members[i]);
	for (size_t i = 0; i < group->count; i++) {
		size_t node = group->members[i], *passed;
		uint64_t key = key_of(survey, node);
		struct party *party;

		passed = map_intern(&survey->passed, previous_of(graph, node), sizeof(*passed));
		++*passed;
		if (!key)
			continue;
		party = map_intern(&survey->parties, key, sizeof(*party));
		party->key = key;
		party->example = party->count ? party->example : node;
		*PUSH(party->ranks, party->count) = rank_at(graph, node);
	}
}

static struct party *party_of(const struct survey *survey, size_t node)
{
	return map_get(&survey->parties, key_of(survey, node));
}

/* Whether a rank that has been through the edge's collective sent its target a message for it. */
static bool was_passed_by(const struct survey *survey, const struct edge *edge)
{
	const struct graph *graph = survey->graph;
	size_t count;
	const struct shortfall *all =
		shortfalls_of(graph->job->balance, rank_at(graph, edge->to), &count);

	for (size_t i = 0; i < count; i++) {
		const struct node *sender = node_of_rank(graph, all[i].from);

		if (!sender || !sender->explained ||
		    party_of(survey, (size_t)(sender - graph->nodes)) ==
			    party_of(survey, edge->from))
			continue;
		for (size_t j = 0; j < all[i].stray_count; j++)
			if (all[i].strays[j].mpi.internal &&
			    key_by_tag(&all[i].strays[j].mpi) == key_by_tag(&edge->transfer->mpi))
				return true;
	}
	return false;
}

/* How many ranks bear out that the edge's target should be in the collective that waits for it. */
static size_t weight_of(const struct survey *survey, const struct edge *edge)
{
	const struct party *due = party_of(survey, edge->from), *other = party_of(survey, edge->to);
	const size_t *passed;
	uint64_t key;

	if (!edge->transfer || !edge->transfer->mpi.internal || !due || !other || due == other)
		return 0;
	if (was_passed_by(survey, edge))
		return 2 * survey->group->count;
	key = key_by_tag(&edge->transfer->mpi);
	passed = map_get(&survey->passed, key);
	return due->count + (passed && previous_of(survey->graph, edge->to) != key ? *passed : 0);
}

static int largest_first(const void *left, const void *right)
{
	const struct party *a = *(struct party *const *)left, *b = *(struct party *const *)right;

	return a->count != b->count ? compare_u64(b->count, a->count) : a->ranks[0] - b->ranks[0];
}

static struct phrase phrase_collective(const struct graph *graph, size_t node, bool name_world)
{
	const struct transfer *wait = collective_wait(&graph->nodes[node]);
	struct phrase phrase = phrase_inside(graph, node);

	if (!*phrase.text)
		phrase_append(&phrase, " in %s",
			      wait && !graph->nodes[node].standing.is_finalizing ?
				      phrase_envelope(&wait->mpi).text :
				      "MPI_Finalize");
	else if (wait && wait->mpi.communicator)
		phrase_append(&phrase, " on communicator %u", wait->mpi.communicator);
	else if (wait && name_world)
		phrase_append(&phrase, " on MPI_COMM_WORLD");
	return phrase;
}

static uint32_t communicator_at(const struct graph *graph, size_t node)
{
	const struct transfer *wait = collective_wait(&graph->nodes[node]);

	return wait ? wait->mpi.communicator : 0;
}

/* "ranks 0-1, 3 are in MPI_Allreduce at a.c:4; rank 5 is in ...", less the odd rank. */
static char *tell_others(const struct survey *survey, size_t odd)
{
	const struct graph *graph = survey->graph;
	size_t count, told = 0, len;
	struct party **parties =
		(struct party **)map_sorted(&survey->parties, &count, largest_first);
	char *text = NULL;
	FILE *out = must_exist(open_memstream(&text, &len));

	for (size_t i = 0; i < count && told < PARTIES_TOLD; i++) {
		struct party *party = parties[i];
		struct rank_list list;

		if (party == party_of(survey, odd))
			continue;
		list = rank_list_of(party->ranks, party->count);
		fprintf(out, "%s%s %s%s", told++ ? "; " : "", rank_list_text(&list).text,
			list.count > 1 ? "are" : "is",
			phrase_collective(graph, party->example, communicator_at(graph, odd)).text);
	}
	fclose(out);
	free(parties);
	return must_exist(text);
}

static void pronounce(const struct survey *survey, const struct edge *edge, bool is_tied)
{
	struct graph *graph = survey->graph;
	struct party *odd = party_of(survey, edge->to), *due = party_of(survey, edge->from);
	bool is_minority = odd->count <= due->count;
	struct rank_list list = rank_list_of(odd->ranks, odd->count);
	char *others = tell_others(survey, edge->to);
	struct verdict *verdict = verdict_add(
		graph, "collective-mismatch",
		"The ranks disagree on a collective: %s %s%s, but %s.", rank_list_text(&list).text,
		list.count > 1 ? "are" : "is",
		phrase_collective(graph, edge->to, communicator_at(graph, edge->from)).text,
		others);

	verdict_add_rank(verdict, rank_at(graph, edge->to));
	for (size_t i = 0; is_minority && i < odd->count; i++)
		verdict_add_rank(verdict, odd->ranks[i]);
	if (is_tied) {
		verdict_add_rank(verdict, rank_at(graph, edge->from));
		verdict_conclude(graph, verdict, survey->group,
				 "As many are on each side: see which call is due in the program.");
	} else if (is_minority) {
		verdict_conclude(
			graph, verdict, survey->group,
			"Every rank of a communicator must call the same collectives in the "
			"same order: look for a branch that rank %d takes and the others "
			"do not.",
			verdict->ranks[0]);
	} else {
		verdict_conclude(
			graph, verdict, survey->group,
			"Rank %d has skipped the collective in which rank %d waits for it, "
			"and which others have passed: look for a branch that it alone takes.",
			verdict->ranks[0], rank_at(graph, edge->from));
	}
	free(others);
}

static bool find_odd_rank(const struct survey *survey)
{
	const struct edge *best = NULL;
	size_t most = 0;
	bool is_tied = false;

	for (size_t i = 0; i < survey->group->core_count; i++) {
		const struct node *node = &survey->graph->nodes[survey->group->members[i]];

		for (size_t j = 0; j < node->outward_count; j++) {
			const struct edge *edge = &node->outward[j];
			size_t weight = weight_of(survey, edge);

			if (weight > most)
				is_tied = false;
			else if (best && weight == most)
				is_tied |= party_of(survey, edge->to) != party_of(survey, best->to);
			best = weight > most ? edge : best;
			most = max_u64(most, weight);
		}
	}
	if (best)
		pronounce(survey, best, is_tied);
	return best;
}

/* All in the core are in one collective, which cannot hang by itself. */
static bool find_other_arguments(const struct survey *survey)
{
	const struct group *group = survey->group;
	struct graph *graph = survey->graph;
	const struct party *party = party_of(survey, group->members[0]);
	struct verdict *verdict;

	for (size_t i = 0; i < group->core_count; i++)
		if (!party || party->key == FINALIZE ||
		    party_of(survey, group->members[i]) != party)
			return false;
	verdict = verdict_add(
		graph, "collective-mismatch",
		"Ranks wait for each other, though all are%s: %s, for one.",
		phrase_collective(graph, party->example, false).text,
		phrase_wait(graph, party->example, collective_wait(&graph->nodes[party->example]))
			.text);
	for (size_t i = 0; i < group->core_count; i++)
		verdict_add_rank(verdict, rank_at(graph, group->members[i]));
	verdict_conclude(graph, verdict, group,
			 "Check that they pass the same root and counts, and that none of them is "
			 "a call ahead of the others.");
	return true;
}

bool explain_collective_mismatch(struct graph *graph, const struct group *group)
{
	struct survey survey = { .graph = graph, .group = group };
	struct party *party;
	size_t cursor = 0;
	bool found;

	take_survey(&survey);
	found = find_odd_rank(&survey) || find_other_arguments(&survey);
	while ((party = map_next(&survey.parties, &cursor)))
		free(party->ranks);
	map_free_values(&survey.parties);
	map_free_values(&survey.passed);
	return found;
}

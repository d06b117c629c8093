/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * linger SEED STEPS MOST CONTEXTS: posts receives, up to MOST at once, and ends them in a random
 * order, so that some stay for long. Their contexts are drawn from so many, or with 0 are all
 * different. It prints how many completed and the tags of the rest, and kills itself. With
 * LINGER_FLAGLESS set, its CQ's entries have no flags, and its sends complete there too.
 */

#include <signal.h>

#include "fabtests/common/rig.h"

#define MAX_PENDING 4096
#define STEPS_PER_PHASE 3000

static struct rig rig;
static struct node node;
static char buffer[64];
static uint64_t pending[MAX_PENDING], next_tag;
static size_t pending_count, completed;
static unsigned int seed, contexts;
static bool is_flagless;

static size_t length_of(uint64_t tag)
{
	return 1 + tag % sizeof(buffer);
}

static void *context_of(uint64_t tag)
{
	uint64_t scattered = tag * 4096 + (uint64_t)rand_r(&seed) % 512 * 8;

	return (void *)(uintptr_t)(contexts ? (uint64_t)rand_r(&seed) % contexts * 8 : scattered);
}

static void post(void)
{
	MUST(fi_trecv(node.ep, buffer, sizeof(buffer), NULL, FI_ADDR_UNSPEC, next_tag, 0,
		      context_of(next_tag)));
	pending[pending_count++] = next_tag++;
}

/* Completes a random receive: mostly one of the latest, as in a real job. */
static void complete_one(void)
{
	size_t among = rand_r(&seed) % 4 && pending_count > 8 ? 8 : pending_count;
	uint64_t *tag = &pending[pending_count - 1 - (size_t)rand_r(&seed) % among];
	size_t refusals = 0;

	if (is_flagless)
		POST(fi_tsend(node.ep, buffer, length_of(*tag), NULL, node.addr, *tag, tag), &node,
		     &node, refusals);
	else
		POST(fi_tinject(node.ep, buffer, length_of(*tag), node.addr, *tag), &node, &node,
		     refusals);
	for (completed++; node.completions < completed * (1 + is_flagless);)
		node_poll(&node);
	*tag = pending[--pending_count];
}

int main(int argc, char **argv)
{
	struct fi_info *hints = rig_hints("shm", FI_TAGGED);
	size_t steps, most;

	EXPECT(argc == 5);
	seed = (unsigned int)strtoul(argv[1], NULL, 0);
	steps = strtoul(argv[2], NULL, 0);
	most = strtoul(argv[3], NULL, 0);
	contexts = (unsigned int)strtoul(argv[4], NULL, 0);
	EXPECT(most <= MAX_PENDING);
	rig_open(&rig, hints);
	is_flagless = getenv("LINGER_FLAGLESS");
	node_open(&node, &rig, is_flagless ? FI_CQ_FORMAT_CONTEXT : FI_CQ_FORMAT_TAGGED, 0);
	for (size_t step = 0; step < steps; step++) {
		int percent_posts = step / STEPS_PER_PHASE % 2 ? 35 : 65;

		if (pending_count < most && (!pending_count || rand_r(&seed) % 100 < percent_posts))
			post();
		else
			complete_one();
	}
	printf("%zu\n", completed);
	for (size_t i = 0; i < pending_count; i++)
		printf("%lu\n", (unsigned long)pending[i]);
	fflush(stdout);
	return raise(SIGKILL);
}

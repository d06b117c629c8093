/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * delays PATTERN COUNT virtual|real: posts COUNT sends and receives to the mock with known delays,
 * and prints as JSON the quantiles that it measured itself. The virtual clock stands in for
 * CLOCK_MONOTONIC in the whole process and moves only when the mock waits, so load cannot show.
 */

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "fabtests/common/rig.h"
#include "fabtests/mock/mock.h"
#include "src/base/base.h"
#include "src/system/system.h"

#define WINDOW 8
#define BURSTS 8
#define QUIET_ROUNDS 12
#define PAUSE_NS (200 * NS_PER_MS)

enum metric { SEND_CALL, SEND_COMPLETION, RECV_CALL, RECV_COMPLETION, METRICS };

struct delay {
	uint64_t call_ns;
	uint64_t completion_ns;
};

struct pattern {
	const char *name;
	struct delay (*delay)(size_t round, bool receives);
	size_t window; /* So many sends and receives are posted before any is awaited. */
};

static uint64_t virtual_now = NS_PER_S;
static bool is_virtual;
static size_t rounds;
static uint64_t *measured[METRICS];

FISCOPE_API int clock_gettime(clockid_t clock, struct timespec *time)
{
	uint64_t now = LOAD(virtual_now);

	if (!LOAD(is_virtual) || clock != CLOCK_MONOTONIC)
		return (int)syscall(SYS_clock_gettime, clock, time);
	*time = (struct timespec){ (time_t)(now / NS_PER_S), (long)(now % NS_PER_S) };
	return 0;
}

static struct delay scaled(double factor, bool receives)
{
	return (struct delay){ (uint64_t)(factor * (receives ? 70 : 110)),
			       (uint64_t)(factor * (receives ? 900 : 200)) };
}

/* The delays spread evenly over six decades, so that every part of a histogram is used. */
static struct delay wide(size_t round UNUSED, bool receives)
{
	return scaled(pow(10, 6 * drand48()), receives);
}

/* Each quantile lies well inside a step, where a fair sample must find it. */
static struct delay steps(size_t round UNUSED, bool receives)
{
	double draw = drand48();

	return scaled((draw < 0.3  ? 1 :
		       draw < 0.7  ? 2 :
		       draw < 0.96 ? 5 :
				     30) *
			      (1 + drand48() / 100),
		      receives);
}

static struct delay rare_stalls(size_t round UNUSED, bool receives)
{
	struct delay delay = scaled(1, receives);

	if (drand48() < 0.01)
		delay.completion_ns *= 1000;
	return delay;
}

/* Any stride that is a power of two would see one of these alone. */
static struct delay ping_pong(size_t round, bool receives)
{
	static const double cycle[] = { 1, 3, 3, 10 };

	return scaled(cycle[round % ARRAY_SIZE(cycle)], receives);
}

static size_t place_in_burst(size_t round)
{
	return round % (rounds / BURSTS);
}

/*
 * An idle period is followed by a burst whose start is slow. Most samples come from that start, but
 * it is a fiftieth of the calls, so only their weights can put the quantiles right.
 */
static struct delay bursty(size_t round, bool receives)
{
	size_t place = place_in_burst(round);

	if (place < QUIET_ROUNDS) {
		usleep(FISCOPE_TICK_NS / NS_PER_US / 4);
		STORE(virtual_now, virtual_now + 4ULL * FISCOPE_TICK_NS);
		return scaled(100, receives);
	}
	return scaled(place < rounds / BURSTS / 50 ? 20 : 1, receives);
}

/* These delays are long enough to hide the hook's own work. */
static struct delay slow(size_t round UNUSED, bool receives UNUSED)
{
	return (struct delay){ 300 * NS_PER_US, 500 * NS_PER_US };
}

static const struct pattern patterns[] = {
	{ "wide", wide, 1 },	      { "overlapping", wide, WINDOW }, { "steps", steps, 1 },
	{ "stalls", rare_stalls, 1 }, { "ping-pong", ping_pong, 1 },   { "bursty", bursty, 1 },
	{ "slow", slow, 1 },
};

/* The context is where the latency goes; until then it holds the time of the post. */
static void post(struct node *node, struct mock_script *mock, const struct pattern *pattern,
		 size_t round, bool receives)
{
	struct delay delay = pattern->delay(round, receives);
	uint64_t *context = &measured[receives ? RECV_COMPLETION : SEND_COMPLETION][round];
	char buffer[8] = "";

	mock->call_ns = delay.call_ns;
	mock->completion_ns = delay.completion_ns;
	*context = rig_now_ns();
	MUST(receives ?
		     fi_trecv(node->ep, buffer, sizeof(buffer), NULL, node->addr, 1, 0, context) :
		     fi_tsend(node->ep, buffer, sizeof(buffer), NULL, node->addr, 1, context));
	measured[receives ? RECV_CALL : SEND_CALL][round] = rig_now_ns() - *context;
}

static void await(struct node *node, size_t count)
{
	struct fi_cq_tagged_entry entries[WINDOW];

	while (count) {
		ssize_t ret = fi_cq_read(node->cq, entries, ARRAY_SIZE(entries));

		for (ssize_t i = 0; ret != -FI_EAGAIN && i < MUST(ret); i++, count--) {
			uint64_t *context = entries[i].op_context;

			*context = rig_now_ns() - *context;
		}
	}
}

static int ascending(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static uint64_t quantile(const uint64_t *sorted, double share)
{
	return sorted[(size_t)ceil(share * (double)rounds) - 1];
}

static void print_truth(void)
{
	static const char *const names[METRICS] = { "fi_tsend call_ns", "fi_tsend completion_ns",
						    "fi_trecv call_ns", "fi_trecv completion_ns" };

	EXPECT(rounds);
	for (size_t i = 0; i < METRICS; i++) {
		uint64_t *values = measured[i], sum = 0;

		qsort(values, rounds, sizeof(*values), ascending);
		for (size_t round = 0; round < rounds; round++)
			sum += values[round];
		printf("%c\"%s\": {\"p50\": %" PRIu64 ", \"p90\": %" PRIu64 ", \"p99\": %" PRIu64
		       ", \"p999\": %" PRIu64 ", \"max\": %" PRIu64 ", \"mean\": %" PRIu64 "}",
		       i ? ',' : '{', names[i], quantile(values, 0.5), quantile(values, 0.9),
		       quantile(values, 0.99), quantile(values, 0.999), quantile(values, 1),
		       sum / rounds);
		free(values);
	}
	puts("}");
}

/* A sleep that ends at a time read from the virtual clock would return at once. */
static void expect_other_threads_to_sleep(void)
{
	uint64_t before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	usleep(PAUSE_NS / NS_PER_US);
	EXPECT(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before < PAUSE_NS / 4);
}

static void run(const struct pattern *pattern)
{
	struct mock_script *mock;
	struct node node;
	struct rig rig;

	rig_open(&rig, rig_hints("mock", FI_TAGGED));
	node_open(&node, &rig, FI_CQ_FORMAT_TAGGED, 0);
	mock = mock_script_of(&rig.fabric->fid);
	mock->clock = is_virtual ? &virtual_now : NULL;
	for (size_t first = 0; first < rounds; first += pattern->window) {
		for (int receives = 0; receives < 2; receives++) {
			for (size_t i = 0; i < pattern->window; i++)
				post(&node, mock, pattern, first + i, receives);
			await(&node, pattern->window);
		}
	}
	expect_other_threads_to_sleep();
	node_close(&node);
	rig_close(&rig);
}

int main(int argc, char **argv)
{
	const struct pattern *pattern = patterns;

	EXPECT(argc == 4);
	while (strcmp(pattern->name, argv[1]) != 0)
		EXPECT(++pattern < patterns + ARRAY_SIZE(patterns));
	rounds = strtoul(argv[2], NULL, 10);
	EXPECT(rounds && rounds % WINDOW == 0);
	for (size_t i = 0; i < METRICS; i++)
		EXPECT((measured[i] = calloc(rounds, sizeof(uint64_t))));
	STORE(is_virtual, !strcmp(argv[3], "virtual"));
	run(pattern);
	print_truth();
	return 0;
}

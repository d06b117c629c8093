/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef FABTESTS_FUNCTIONAL_SCENARIO_H
#define FABTESTS_FUNCTIONAL_SCENARIO_H

/*
 * A scenario prints what libfabric tells it. Its transcript holds no address, time or order of
 * arrival, so that it is the same from run to run, and must be the same with a hook as without.
 */

#include <inttypes.h>
#include <string.h>

#include "fabtests/common/rig.h"
#include "fabtests/mock/mock.h"
#include "src/base/base.h"

/* The first round finds each kind of transfer; the later ones can take the fast path. */
#define ROUNDS 3
#define WAIT_TIMEOUT_MS 30000
#define LEN 32

struct scenario {
	const char *name;
	void (*run)(void);
	struct scenario *next;
};

void scenario_add(struct scenario *scenario);

#define SCENARIO(name)                                                         \
	static void run_##name(void);                                          \
	__attribute__((constructor)) static void add_##name(void)              \
	{                                                                      \
		static struct scenario scenario = { #name, run_##name, NULL }; \
                                                                               \
		scenario_add(&scenario);                                       \
	}                                                                      \
	static void run_##name(void)

/* Each scenario runs in a process of its own, and works with these. */
extern const char *provider;
extern struct rig rig;
extern struct node a, b;
extern struct mock_script *mock; /* This is NULL over a real provider. */
extern struct fi_context2 contexts[16];
extern char outgoing[LEN], incoming[4][LEN];

static inline struct node *after(const struct node *node)
{
	return node == &a ? &b : NULL;
}

/* Makes a call and puts its result in the transcript. */
#define SHOW(call) show(#call, (long)(call))
long show(const char *what, long value);
/* Does the same for a transfer, which is retried until it is accepted. */
#define SHOW_POST(call)                                \
	do {                                           \
		ssize_t shown;                         \
                                                       \
		while ((shown = (call)) == -FI_EAGAIN) \
			progress();                    \
		show(#call, shown);                    \
	} while (0)

/* Returns hints without the mode bits, so that any context may be passed. */
struct fi_info *hints_for(uint64_t caps);
void start(struct fi_info *hints);
/* Opens a and b, and watches their queues. */
void open_pair(enum fi_cq_format format, uint64_t bind_flags);
/* Closes a and b where open, and the rig. */
void finish(void);
struct fid_cq *open_queue(struct fi_cq_attr *attr);
struct fid_cntr *open_counter(void);
/* Opens a node's endpoint on its queue, but does not enable it. */
void open_endpoint(struct node *node, uint64_t bind_flags);

/* progress() reads the watched queues. */
void watch(struct fid_cq *cq, enum fi_cq_format format);
void close_queue(struct fid_cq *cq);
void progress(void);
/* Waits for so many entries or errors, and shows them sorted. */
void show_entries(size_t count);
/* Shows the receive buffers, and clears them. */
void show_incoming(void);

struct fi_msg message(void *buffer, size_t len, fi_addr_t addr, void *context);
struct fi_msg_tagged tagged_message(void *buffer, fi_addr_t addr, uint64_t tag, void *context);
/* Sends one message from a to b, and shows its completions and data. */
void exchange(void);
void exchange_tagged(void);

#endif

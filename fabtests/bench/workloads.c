/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "fabtests/bench/workloads.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "fabtests/common/rig.h"
#include "src/base/base.h"

#define TAG 7
#define LONGEST 1000
#define MAX_PEERS 16
#define SCHEDULE_LENGTH 16384
#define SENDS_BETWEEN_READS 64
#define ENTRIES_PER_READ 16

enum call { TSEND, TSENDDATA, TSENDMSG, TINJECT, SEND, CALL_COUNT };

struct workload {
	const char *name;
	size_t (*run)(struct traffic *traffic, size_t rounds);
	size_t window; /* So many receives are posted before their sends. */
	size_t peers; /* These are the other endpoints. With none, the first sends to itself. */
	bool lengths_vary, calls_vary, thread_safe, writes;
	/* Each endpoint has a queue of its own, and messages go both ways. */
	bool own_queues;
};

struct end {
	struct node node;
	size_t *owed; /* So many entries are still to come on node.cq. */
};

struct message {
	struct end *from, *to;
	size_t len;
	enum call call;
};

struct traffic {
	struct workload is;
	struct rig rig;
	struct end ends[MAX_PEERS + 1];
	size_t owed[MAX_PEERS + 1];
	struct message schedule[SCHEDULE_LENGTH];
	size_t next;
	struct fi_context2 contexts[2 * SCHEDULE_LENGTH];
	struct fid_mr *region; /* The region covers the buffer called in. */
	char out[LONGEST], in[LONGEST];
	atomic_size_t polled __attribute__((aligned(128)));
};

static size_t read_queue(struct fid_cq *cq)
{
	struct fi_cq_tagged_entry entries[ENTRIES_PER_READ];
	ssize_t ret = fi_cq_read(cq, entries, ENTRIES_PER_READ);

	return ret == -FI_EAGAIN ? 0 : (size_t)MUST(ret);
}

static void drain(const struct end *end)
{
	while (*end->owed)
		*end->owed -= read_queue(end->node.cq);
}

static const struct message *message_at(const struct traffic *t, size_t number)
{
	return &t->schedule[number % SCHEDULE_LENGTH];
}

static void post_receive(struct traffic *t, const struct message *m, void *context)
{
	fi_addr_t source = t->is.own_queues ? m->from->node.addr : FI_ADDR_UNSPEC;

	if (m->call == SEND)
		MUST(fi_recv(m->to->node.ep, t->in, m->len, NULL, source, context));
	else
		MUST(fi_trecv(m->to->node.ep, t->in, m->len, NULL, source, TAG, 0, context));
}

static ssize_t try_send(struct traffic *t, const struct message *m, void *context)
{
	struct fid_ep *ep = m->from->node.ep;
	fi_addr_t to = m->to->node.addr;

	switch (m->call) {
	case TSEND:
		return fi_tsend(ep, t->out, m->len, NULL, to, TAG, context);
	case TSENDDATA:
		return fi_tsenddata(ep, t->out, m->len, NULL, 1, to, TAG, context);
	case TSENDMSG:
		return fi_tsendmsg(ep,
				   &(struct fi_msg_tagged){ &(struct iovec){ t->out, m->len }, NULL,
							    1, to, TAG, 0, context, 0 },
				   FI_COMPLETION);
	case TINJECT:
		return fi_tinject(ep, t->out, m->len, to, TAG);
	default:
		return fi_send(ep, t->out, m->len, NULL, to, context);
	}
}

static void post_send(struct traffic *t, const struct message *m, void *context)
{
	ssize_t ret;

	while ((ret = try_send(t, m, context)) == -FI_EAGAIN) {
		fi_cq_read(m->to->node.cq, NULL, 0);
		fi_cq_read(m->from->node.cq, NULL, 0);
	}
	MUST(ret);
}

static void exchange_window(struct traffic *t)
{
	size_t window = t->is.window;

	for (size_t i = 0; i < window; i++)
		post_receive(t, message_at(t, t->next + i), &t->contexts[2 * i]);
	for (size_t sent = 0, drained = 0; sent < window;) {
		const struct message *m = message_at(t, t->next + sent);

		post_send(t, m, &t->contexts[2 * sent + 1]);
		*m->from->owed += m->call != TINJECT;
		++*m->to->owed;
		if (++sent % SENDS_BETWEEN_READS && sent < window)
			continue;
		for (; drained < sent; drained++) {
			drain(message_at(t, t->next + drained)->to);
			drain(message_at(t, t->next + drained)->from);
		}
	}
	t->next += window;
}

static size_t exchange(struct traffic *t, size_t rounds)
{
	size_t done = 0;

	for (; done < rounds; done += t->is.window)
		exchange_window(t);
	return done;
}

/* Each write carries remote data to the target's queue, as with the plug-ins of GPU libraries. */
static size_t write_with_data(struct traffic *t, size_t rounds)
{
	for (size_t i = 0; i < rounds; i++) {
		const struct message *m = message_at(t, t->next++);
		struct fi_rma_iov target = { rig_remote_address(&t->rig, t->in), m->len,
					     fi_mr_key(t->region) };
		struct fi_msg_rma msg = { .msg_iov = &(struct iovec){ t->out, m->len },
					  .iov_count = 1,
					  .addr = m->to->node.addr,
					  .rma_iov = &target,
					  .rma_iov_count = 1,
					  .context = t->contexts };
		ssize_t ret;

		while ((ret = fi_writemsg(m->from->node.ep, &msg,
					  FI_COMPLETION | FI_REMOTE_CQ_DATA)) == -FI_EAGAIN)
			fi_cq_read(m->to->node.cq, NULL, 0);
		MUST(ret);
		*m->to->owed += 2;
		drain(m->to);
	}
	return rounds;
}

static size_t poll_empty(struct traffic *t, size_t rounds)
{
	struct fi_cq_tagged_entry entry;

	for (size_t i = 0; i < rounds; i++)
		EXPECT(fi_cq_read(t->ends[0].node.cq, &entry, 1) == -FI_EAGAIN);
	return rounds;
}

static size_t post_only(struct traffic *t, size_t rounds)
{
	for (size_t i = 0; i < rounds; i++, t->next++) {
		const struct message *m = message_at(t, t->next);
		size_t slot = t->next % (SCHEDULE_LENGTH / 16);

		while (t->owed[0] > t->polled + 2 * t->is.window)
			;
		post_receive(t, m, &t->contexts[2 * slot]);
		post_send(t, m, &t->contexts[2 * slot + 1]);
		t->owed[0] += 1 + (m->call != TINJECT);
	}
	while (t->owed[0] > t->polled)
		;
	return rounds;
}

void traffic_poll(struct traffic *traffic)
{
	size_t entries = read_queue(traffic->ends[0].node.cq);

	if (entries)
		traffic->polled += entries;
}

#define MIXED .lengths_vary = true, .calls_vary = true

static const struct workload workloads[] = {
	{ "self", exchange, .window = 1 },
	{ "lengths", exchange, 1, .lengths_vary = true },
	{ "writes", write_with_data, 1, .peers = 1, .lengths_vary = true, .writes = true },
	{ "empty", poll_empty, .window = 1 },
	{ "mixed1", exchange, 1, .peers = 16, .own_queues = true, MIXED },
	{ "mixed64", exchange, 64, .peers = 16, .own_queues = true, MIXED },
	{ "mixed10000", exchange, 10000, .peers = 16, .own_queues = true, MIXED },
	{ "split", post_only, 64, .thread_safe = true, MIXED },
};

static void fill_schedule(struct traffic *t)
{
	static const size_t lengths[] = { 64, 8, 200, 24, 72, LONGEST, 16, 128 };
	unsigned int seed = 1;

	for (size_t i = 0; i < SCHEDULE_LENGTH; i++) {
		size_t turn = t->is.own_queues ? (size_t)rand_r(&seed) : i;
		struct end *first = t->ends;
		struct end *other = t->is.peers ? &t->ends[1 + turn % t->is.peers] : first;
		bool returns = t->is.own_queues && rand_r(&seed) % 2;

		t->schedule[i] = (struct message){
			.from = returns ? other : first,
			.to = returns ? first : other,
			.len = lengths[t->is.lengths_vary ? rand_r(&seed) % 8 : 0],
			.call = t->is.calls_vary ? rand_r(&seed) % CALL_COUNT : TSEND,
		};
	}
}

static void open_end(struct traffic *t, size_t index, struct fi_info *info)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_TAGGED };
	struct end *end = &t->ends[index];

	end->owed = &t->owed[t->is.own_queues ? index : 0];
	end->node.cq = t->ends[0].node.cq;
	if (!index || t->is.own_queues)
		MUST(fi_cq_open(t->rig.domain, &attr, &end->node.cq, NULL));
	MUST(fi_endpoint(t->rig.domain, info, &end->node.ep, NULL));
	MUST(fi_ep_bind(end->node.ep, &end->node.cq->fid, FI_TRANSMIT | FI_RECV));
}

static void open_over_shm(struct traffic *t)
{
	struct fi_info *hints =
		rig_hints("shm", FI_MSG | FI_TAGGED | (t->is.own_queues ? FI_DIRECTED_RECV : 0) |
					 (t->is.writes ? FI_RMA : 0));

	hints->domain_attr->threading = t->is.thread_safe ? FI_THREAD_SAFE : FI_THREAD_DOMAIN;
	rig_open(&t->rig, hints);
	for (size_t i = 0; i <= t->is.peers; i++) {
		open_end(t, i, t->rig.info);
		node_enable(&t->ends[i].node, &t->rig);
	}
	if (t->is.writes)
		t->region = rig_register(&t->rig, t->in, sizeof(t->in));
}

static void *do_nothing(void *unused)
{
	pause();
	return unused;
}

struct traffic *traffic_open(const char *workload)
{
	struct traffic *t = aligned_alloc(_Alignof(struct traffic), sizeof(*t));
	pthread_t idle;

	if (getenv("BENCH_IDLE_THREAD"))
		EXPECT(!pthread_create(&idle, NULL, do_nothing, NULL));
	EXPECT(t);
	memset(t, 0, sizeof(*t));
	for (size_t i = 0; i < ARRAY_SIZE(workloads); i++)
		if (!strcmp(workloads[i].name, workload))
			t->is = workloads[i];
	EXPECT(t->is.name);
	open_over_shm(t);
	fill_schedule(t);
	return t;
}

/* Closing the endpoints removes their files in /dev/shm. */
void traffic_close(struct traffic *traffic)
{
	for (size_t i = 0; i <= traffic->is.peers; i++)
		MUST(fi_close(&traffic->ends[i].node.ep->fid));
	free(traffic);
}

size_t traffic_run(struct traffic *traffic, size_t rounds)
{
	return traffic->is.run(traffic, rounds);
}

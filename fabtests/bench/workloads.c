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
#define MOST_PEERS 64
#define SCHEDULE_LENGTH 16384
#define SENDS_BETWEEN_READS 64
#define ENTRIES_PER_READ 16

enum call { TSEND, TSENDDATA, TSENDMSG, TINJECT, SEND, CALL_COUNT };

struct workload {
	const char *name;
	size_t (*run)(struct traffic *traffic, size_t rounds);
	size_t window; /* receives that are posted before their sends */
	size_t peers; /* other endpoints; with none, the first sends to itself */
	size_t pending; /* receives that never complete */
	bool lengths_vary, calls_vary, null_contexts, thread_safe, shared_receives;
	/* Each endpoint has a queue of its own, and messages go both ways. */
	bool own_queues;
};

struct end {
	struct node node;
	struct fid_ep *receiver; /* node.ep, or its shared receive context */
	size_t *owed; /* entries still to come on node.cq */
};

struct message {
	struct end *from, *to;
	size_t len;
	enum call call;
};

struct traffic {
	struct workload is;
	struct rig rig;
	struct end ends[MOST_PEERS + 1];
	size_t owed[MOST_PEERS + 1];
	struct message schedule[SCHEDULE_LENGTH];
	size_t next;
	struct fi_context2 contexts[2 * SCHEDULE_LENGTH];
	struct fi_context2 (*far_contexts)[64];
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
		MUST(fi_recv(m->to->receiver, t->in, m->len, NULL, source, context));
	else
		MUST(fi_trecv(m->to->receiver, t->in, m->len, NULL, source, TAG, 0, context));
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

static void *context_at(struct traffic *t, size_t index)
{
	/* Among many pending, the cost of any one context is luck. */
	if (t->is.pending)
		index += 2 * t->next % SCHEDULE_LENGTH;
	return t->is.null_contexts ? NULL : &t->contexts[index];
}

static void exchange_window(struct traffic *t)
{
	size_t window = t->is.window;

	for (size_t i = 0; i < window; i++)
		post_receive(t, message_at(t, t->next + i), context_at(t, 2 * i));
	for (size_t sent = 0, drained = 0; sent < window;) {
		const struct message *m = message_at(t, t->next + sent);

		post_send(t, m, context_at(t, 2 * sent + 1));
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
		post_receive(t, m, context_at(t, 2 * slot));
		post_send(t, m, context_at(t, 2 * slot + 1));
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
	{ "peers", exchange, 1, .peers = MOST_PEERS },
	{ "srx", exchange, 1, .peers = 1, .shared_receives = true },
	{ "pending", exchange, 1, .pending = 10000 },
	{ "null", exchange, 1, .null_contexts = true },
	{ "safe", exchange, 1, .thread_safe = true },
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
	end->receiver = end->node.ep;
}

/* Evenly spaced ones would collide with the others either never or far too often. */
static void *scattered_context(struct traffic *t, size_t index)
{
	unsigned int seed = (unsigned int)index;

	return &t->far_contexts[index][rand_r(&seed) % ARRAY_SIZE(t->far_contexts[0])];
}

static void open_over_shm(struct traffic *t)
{
	struct fi_info *hints =
		rig_hints("shm", FI_MSG | FI_TAGGED | (t->is.own_queues ? FI_DIRECTED_RECV : 0));
	size_t size;

	hints->domain_attr->threading = t->is.thread_safe ? FI_THREAD_SAFE : FI_THREAD_DOMAIN;
	rig_open(&t->rig, hints);
	size = t->rig.info->rx_attr->size;
	for (size_t i = 0; i <= t->is.peers; i++) {
		/* Each endpoint's shared memory grows with these. */
		t->rig.info->rx_attr->size = t->is.peers == MOST_PEERS ? 16 : size;
		t->rig.info->tx_attr->size = t->rig.info->rx_attr->size;
		open_end(t, i, t->rig.info);
		node_enable(&t->ends[i].node, &t->rig);
	}
	t->far_contexts = calloc(t->is.pending + 1, sizeof(*t->far_contexts));
	/* Untagged, which shm keeps apart from the tagged ones and so never searches. */
	for (size_t i = 0; i < t->is.pending; i++)
		MUST(fi_recv(t->ends[0].receiver, t->in, 64, NULL, FI_ADDR_UNSPEC,
			     scattered_context(t, i)));
}

static struct fi_info *await_event(struct fid_eq *eq, uint32_t expected)
{
	struct fi_eq_cm_entry entry;
	uint32_t event;

	MUST(fi_eq_sread(eq, &event, &entry, sizeof(entry), 60000, 0));
	EXPECT(event == expected);
	return entry.info;
}

static struct fid_ep *open_connected(struct traffic *t, size_t index, struct fi_info *info,
				     struct fid_eq *eq, struct fid_ep *srx)
{
	struct end *end = &t->ends[index];

	open_end(t, index, info);
	end->receiver = srx;
	MUST(fi_ep_bind(end->node.ep, &eq->fid, 0));
	MUST(fi_ep_bind(end->node.ep, &srx->fid, 0));
	MUST(fi_enable(end->node.ep));
	return end->node.ep;
}

/* shm gives applications no shared receive context, so this is a connection on loopback. */
static void open_over_tcp(struct traffic *t)
{
	struct fi_info *hints = rig_hints("tcp", FI_MSG | FI_TAGGED);
	struct rig *rig = &t->rig;
	char name[128];
	size_t len = sizeof(name);
	struct fid_pep *pep;
	struct fid_ep *srx;
	struct fid_eq *eq;

	hints->ep_attr->type = FI_EP_MSG;
	hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
	MUST(fi_getinfo(RIG_API, "127.0.0.1", NULL, FI_SOURCE, hints, &rig->info));
	fi_freeinfo(hints);
	MUST(fi_fabric(rig->info->fabric_attr, &rig->fabric, NULL));
	MUST(fi_domain(rig->fabric, rig->info, &rig->domain, NULL));
	MUST(fi_eq_open(rig->fabric, &(struct fi_eq_attr){ .wait_obj = FI_WAIT_UNSPEC }, &eq,
			NULL));
	MUST(fi_srx_context(rig->domain, rig->info->rx_attr, &srx, NULL));
	MUST(fi_passive_ep(rig->fabric, rig->info, &pep, NULL));
	MUST(fi_pep_bind(pep, &eq->fid, 0));
	MUST(fi_listen(pep));
	MUST(fi_getname(&pep->fid, name, &len));
	MUST(fi_connect(open_connected(t, 0, rig->info, eq, srx), name, NULL, 0));
	MUST(fi_accept(open_connected(t, 1, await_event(eq, FI_CONNREQ), eq, srx), NULL, 0));
	await_event(eq, FI_CONNECTED);
	await_event(eq, FI_CONNECTED);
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
	if (t->is.shared_receives)
		open_over_tcp(t);
	else
		open_over_shm(t);
	fill_schedule(t);
	return t;
}

/* Closing the endpoints removes their files in /dev/shm. */
void traffic_close(struct traffic *traffic)
{
	for (size_t i = 0; i <= traffic->is.peers; i++)
		MUST(fi_close(&traffic->ends[i].node.ep->fid));
	free(traffic->far_contexts);
	free(traffic);
}

void traffic_rewind(struct traffic *traffic)
{
	traffic->next = 0;
}

size_t traffic_run(struct traffic *traffic, size_t rounds)
{
	return traffic->is.run(traffic, rounds);
}

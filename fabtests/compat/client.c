/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An application: client SCENE PROVIDER. It tells what it does, as the witness does. */

#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fiscope/steer.h>

#include "fabtests/common/rig.h"
#include "witness.h"

#define ROUNDS 6000
#define TICKS 50
#define OWN_ID 77

static struct rig rig;
static struct node a, b;
static struct witness *witness;
static struct fi_context2 contexts[3];
static char out[256], in[256];
static size_t refusals, entries;

#define SEND(call) POST(call, &a, &b, refusals)

static void await(size_t more)
{
	nodes_await(&a, &b, entries += more);
}

static void await_error(int expected)
{
	struct fi_cq_err_entry error = { 0 };
	struct fi_cq_tagged_entry entry;

	while (fi_cq_read(b.cq, &entry, 1) != -FI_EAVAIL)
		node_poll(&a);
	EXPECT(fi_cq_readerr(b.cq, &error, 0) == 1 && error.err == expected);
}

static void exchange(size_t room, size_t len, uint64_t tag)
{
	SEND(fi_trecv(b.ep, in, room, NULL, a.addr, tag, 0xf00, &contexts[1]));
	SEND(fi_tsend(a.ep, out, len, NULL, b.addr, tag, &contexts[0]));
	await(2);
}

/* One transfer for each way that a completion can be matched. */
static void transfers(void)
{
	struct fid_mr *mr = rig_register(&rig, in, sizeof(in));
	struct iovec pieces[] = { { out, 5 }, { out + 100, 6 } };
	struct fi_msg_tagged msg = { pieces, NULL, 2, b.addr, 2, 0, &contexts[0], 0x77 };

	TELL("region", "\"key\":%" PRIu64 ",\"offset\":%" PRIu64, fi_mr_key(mr),
	     rig_remote_address(&rig, in));
	exchange(64, 40, 1);
	SEND(fi_trecv(b.ep, in, 11, NULL, FI_ADDR_UNSPEC, 2, 0, &contexts[1]));
	SEND(fi_tsendmsg(a.ep, &msg, FI_COMPLETION | FI_REMOTE_CQ_DATA));
	await(2);
	for (int twin = 0; twin < 2; twin++)
		SEND(fi_trecv(b.ep, in, 12, NULL, a.addr, 3, 0, &contexts[2]));
	for (int twin = 0; twin < 2; twin++)
		SEND(fi_tinject(a.ep, out, 12, b.addr, 3));
	await(2);
	SEND(fi_writedata(a.ep, out, 13, NULL, 0x55, b.addr, rig_remote_address(&rig, in),
			  fi_mr_key(mr), &contexts[0]));
	await(2);
	EXPECT(fi_tsend(a.ep, out, 14, NULL, b.addr, TAG_REFUSED, &contexts[0]) == -FI_EPERM);
	SEND(fi_trecv(b.ep, in, 15, NULL, a.addr, TAG_REWRITTEN + 1, 0, &contexts[1]));
	SEND(fi_tsend(a.ep, out, 15, NULL, b.addr, TAG_REWRITTEN, &contexts[0]));
	await(2);
	SEND(fi_trecv(b.ep, in, 16, NULL, a.addr, 4, 0, &contexts[1]));
	MUST(fi_cancel(&b.ep->fid, &contexts[1]));
	await_error(FI_ECANCELED);
	SEND(fi_trecv(b.ep, in, 48, NULL, a.addr, TAG_PENDING, 0xf0000, &contexts[1]));
	MUST(fi_close(&mr->fid));
}

static void stream(void)
{
	for (size_t i = 0; i < ROUNDS; i++)
		exchange(8 + i % 200, 8 + i % 200, 1);
	fi_cancel(&a.ep->fid, &contexts[2]);
	witness->tell_counts();
}

static void switches(void)
{
	stream();
	witness->set_sampled(false);
	stream();
	witness->set_sampled(true);
	witness->unsample = true;
	while (witness->unsample)
		exchange(8, 8, 1);
	witness->tell_counts();
	stream();
}

static void ticks(void)
{
	for (unsigned int i = 0; i < TICKS; i++) {
		unsigned int before = witness->ticks;

		while (witness->ticks < before + 2)
			usleep(1000);
		exchange(8, 8, 1);
	}
	witness->tell_counts();
}

/* Reads a receive's source before and after the sender is given an identifier of our own. */
static void names(void)
{
	struct fi_cq_tagged_entry entry;
	char name[256];
	fi_addr_t source, id = OWN_ID;

	MUST(fi_getname(&a.ep->fid, name, &(size_t){ sizeof(name) }));
	for (int round = 0; round < 2; round++) {
		SEND(fi_tinject(a.ep, out, 8, b.addr, 1));
		SEND(fi_trecv(b.ep, in, 8, NULL, FI_ADDR_UNSPEC, 1, 0, &contexts[1]));
		while (fi_cq_readfrom(b.cq, &entry, 1, &source) != 1)
			node_poll(&a);
		EXPECT(source == (round ? OWN_ID : a.addr));
		if (!round)
			EXPECT(fi_av_insert(rig.av, name, 1, &id, FI_AV_USER_ID, NULL) == 1);
	}
}

static void forks(void)
{
	pid_t child;
	int status;

	exchange(8, 8, 1);
	fflush(stdout);
	child = fork();
	if (!child) {
		fi_cancel(&a.ep->fid, &contexts[2]);
		fflush(stdout);
		_exit(0);
	}
	EXPECT(waitpid(child, &status, 0) == child && !status);
}

static void steers(void)
{
	struct fiscope_steer_totals totals;
	struct fiscope_steer_ops *steer;
	char why[256] = "";

	MUST(fi_open_ops(&rig.domain->fid, FISCOPE_STEER_OPS, 0, (void **)&steer, NULL));
	EXPECT(steer->size >= sizeof(*steer));
	exchange(8, 8, 1);
	MUST(steer->add("rule some match op=tsend then count\n"
			"rule no match op=write then fail EIO",
			why, sizeof(why)));
	exchange(24, 24, 1);
	MUST(steer->query("some", &totals));
	EXPECT(totals.hits == 1 && totals.bytes == 24 && !totals.unhonoured);
	EXPECT(steer->add("rule bad match then", why, sizeof(why)) == -FI_EINVAL && *why);
	MUST(steer->remove("some"));
	EXPECT(steer->remove("some") == -FI_ENOENT && steer->query("some", &totals) == -FI_ENOENT);
	MUST(steer->replace("rule other match op=trecv then count", NULL, 0));
	EXPECT(steer->query("no", &totals) == -FI_ENOENT);
	MUST(steer->name_object("sink", FISCOPE_STEER_QP, out, in));
	MUST(steer->name_object("sink", FISCOPE_STEER_QP, NULL, NULL));
	MUST(steer->clear());
	EXPECT(steer->query("other", &totals) == -FI_ENOENT);
}

static void await_event(struct fid_eq *eq, uint32_t expected, struct fi_eq_cm_entry *entry)
{
	uint32_t event;

	MUST(fi_eq_sread(eq, &event, entry, sizeof(*entry), 60000, 0));
	EXPECT(event == expected);
}

static struct fid_ep *open_connected(struct fid_domain *domain, struct fi_info *info,
				     struct fid_eq *eq, struct fid_cq *cq)
{
	struct fid_ep *ep;

	MUST(fi_endpoint(domain, info, &ep, NULL));
	MUST(fi_ep_bind(ep, &eq->fid, 0));
	MUST(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
	MUST(fi_enable(ep));
	return ep;
}

static void connects(const char *provider)
{
	static struct fi_info *info;
	static struct fi_eq_cm_entry request, entry;
	struct fi_info *hints = rig_hints(provider, FI_MSG);
	struct sockaddr_storage name;
	size_t len = sizeof(name);
	struct fid_pep *pep;
	struct fid_eq *eq;

	hints->ep_attr->type = FI_EP_MSG;
	MUST(fi_getinfo(RIG_API, "127.0.0.1", NULL, FI_SOURCE, hints, &info));
	fi_freeinfo(hints);
	MUST(fi_fabric(info->fabric_attr, &rig.fabric, NULL));
	MUST(fi_domain(rig.fabric, info, &rig.domain, NULL));
	MUST(fi_eq_open(rig.fabric, &(struct fi_eq_attr){ .wait_obj = FI_WAIT_UNSPEC }, &eq, NULL));
	MUST(fi_cq_open(rig.domain, &(struct fi_cq_attr){ 0 }, &a.cq, NULL));
	MUST(fi_passive_ep(rig.fabric, info, &pep, NULL));
	MUST(fi_pep_bind(pep, &eq->fid, 0));
	MUST(fi_listen(pep));
	MUST(fi_getname(&pep->fid, &name, &len));
	MUST(fi_connect(open_connected(rig.domain, info, eq, a.cq), &name, NULL, 0));
	await_event(eq, FI_CONNREQ, &request);
	MUST(fi_accept(open_connected(rig.domain, request.info, eq, a.cq), NULL, 0));
	await_event(eq, FI_CONNECTED, &entry);
	await_event(eq, FI_CONNECTED, &entry);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenes[] = {
		{ "transfers", transfers }, { "stream", stream }, { "switches", switches },
		{ "ticks", ticks },	    { "names", names },	  { "forks", forks },
		{ "steers", steers },
	};
	struct fi_info *hints;

	EXPECT(argc == 3);
	if (!strcmp(argv[1], "connects")) {
		connects(argv[2]);
		return 0;
	}
	hints = rig_hints(argv[2], FI_TAGGED | FI_RMA | FI_DIRECTED_RECV | FI_SOURCE);
	hints->domain_attr->mr_mode &= ~FI_MR_LOCAL;
	rig_open(&rig, hints);
	node_open(&a, &rig, FI_CQ_FORMAT_TAGGED, 0);
	node_open(&b, &rig, FI_CQ_FORMAT_TAGGED, 0);
	TELL("client",
	     "\"pid\":%d,\"out\":%zu,\"in\":%zu,\"contexts\":[%zu,%zu,%zu],"
	     "\"a\":%" PRIu64 ",\"b\":%" PRIu64,
	     getpid(), (size_t)out, (size_t)in, (size_t)&contexts[0], (size_t)&contexts[1],
	     (size_t)&contexts[2], a.addr, b.addr);
	MUST(fi_open_ops(&rig.domain->fid, WITNESS_OPS, 0, (void **)&witness, NULL));
	for (size_t i = 0; i < sizeof(scenes) / sizeof(*scenes); i++)
		if (!strcmp(argv[1], scenes[i].name))
			scenes[i].run();
	node_close(&a);
	node_close(&b);
	rig_close(&rig);
	witness->tell_peers();
	return 0;
}

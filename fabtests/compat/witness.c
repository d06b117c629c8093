/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A hook that uses every callback and function of the installed headers, and prints what it is given.
 *
 * WITNESS_FLAGS, WITNESS_WANTS and WITNESS_SAMPLING set its flags, wants and sampling. WITNESS_QUIET
 * makes it only count calls, WITNESS_DECLINES fail to start, and WITNESS_REFUSES=CLASS refuse those
 * objects. WITNESS_IS makes it look like a binary of an earlier release.
 */

#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fiscope/hook.h>

#include "witness.h"

#define MOST 4096
#define U "%" PRIu64

static struct fiscope_hook *hook;
static struct witness witness;
static bool quiet;
static atomic_uint wanted;
static struct {
	uint64_t posts, dones, timed, failed, completions;
} seen[FISCOPE_OP_LIMIT];
static const struct fiscope_peer *peers[MOST];
static size_t peer_count;

static unsigned int number_from(const char *variable)
{
	const char *value = getenv(variable);

	return value ? (unsigned int)strtoul(value, NULL, 0) : 0;
}

static uint64_t id_of(const struct fiscope_obj *obj)
{
	return obj ? obj->id : 0;
}

static const char *address_of(const struct fiscope_peer *peer)
{
	static __thread char hex[256];

	*hex = '\0';
	for (size_t i = 0; peer && i < peer->len && 2 * i + 2 < sizeof(hex); i++)
		sprintf(hex + 2 * i, "%02x", ((const unsigned char *)peer->address)[i]);
	return hex;
}

static void tell_peer(const struct fiscope_peer *peer)
{
	TELL("peer", "\"id\":%u,\"format\":%u,\"fi_addr\":" U ",\"address\":\"%s\"", peer->id,
	     peer->addr_format, peer->fi_addr, address_of(peer));
}

static void tell_peers(void)
{
	for (size_t i = 0; i < peer_count; i++)
		tell_peer(peers[i]);
}

static void remember(const struct fiscope_peer *peer)
{
	for (size_t i = 0; i < peer_count; i++)
		if (peers[i] == peer)
			return;
	if (peer && peer_count < MOST)
		tell_peer(peers[peer_count++] = peer);
}

static void tell_obj(struct fiscope_obj *obj, void *when)
{
	TELL("obj",
	     "\"when\":\"%s\",\"class\":\"%s\",\"id\":" U ",\"parent\":" U ",\"inner\":%d,"
	     "\"provider\":\"%s\",\"domain\":\"%s\",\"hooked\":\"%s\",\"format\":%u,"
	     "\"cq_format\":%d,\"len\":%zu,\"ep_type\":%d,\"caps\":" U ",\"tx_cq\":" U ","
	     "\"rx_cq\":" U ",\"selective\":%d,\"av\":" U ",\"own_slot\":%d",
	     (const char *)when, fiscope_class_name(obj->fclass), obj->id, id_of(obj->parent),
	     obj->inner, obj->provider, obj->domain, obj->hooked->name, obj->addr_format,
	     obj->cq_format, obj->len, obj->ep_type, obj->caps, id_of(obj->tx.cq),
	     id_of(obj->rx.cq), obj->tx.selective, id_of(obj->av),
	     obj->slots.data[hook->slot] == obj);
}

static int ini(struct fiscope_obj *obj, const struct fiscope_op *op)
{
	const char *refused = getenv("WITNESS_REFUSES");

	if (refused && !strcmp(refused, fiscope_class_name(obj->fclass)))
		return -FI_EPERM;
	TELL("ini", "\"id\":" U ",\"class\":\"%s\",\"by\":\"%s\",\"empty_slot\":%d", obj->id,
	     fiscope_class_name(obj->fclass), op ? fiscope_op_name(op->code) : "",
	     !obj->slots.data[hook->slot]);
	obj->slots.data[hook->slot] = obj;
	return 0;
}

static void fini(struct fiscope_obj *obj)
{
	TELL("fini", "\"id\":" U ",\"own_slot\":%d", obj->id, obj->slots.data[hook->slot] == obj);
}

static enum fiscope_verdict consume(struct fiscope_op *op, ssize_t ret)
{
	op->ret = ret;
	return FISCOPE_CONSUMED;
}

static enum fiscope_verdict post(struct fiscope_op *op)
{
	struct fiscope_op copy = *op;

	seen[op->code].posts += !op->obj->inner;
	if (op->code == FISCOPE_OP_OPEN_OPS && !strcmp(op->name, WITNESS_OPS)) {
		*op->ops = &witness;
		fiscope_each_obj(tell_obj, "open");
		return consume(op, fiscope_obj_of(op->obj->fid) == op->obj ? 0 : -FI_EOTHER);
	}
	if (!fiscope_op_is_transfer(op->code))
		return FISCOPE_PASS;
	op->label = (uint32_t)op->len + 1000;
	if (op->code != FISCOPE_OP_TSEND || op->obj->inner)
		return FISCOPE_PASS;
	if (op->tag == TAG_REFUSED)
		return consume(op, -FI_EPERM);
	copy.tag++;
	return op->tag == TAG_REWRITTEN ? consume(op, fiscope_forward(&copy)) : FISCOPE_PASS;
}

static void done(struct fiscope_op *op)
{
	const struct fiscope_peer *peer = op->peer;
	bool is_transfer = fiscope_op_is_transfer(op->code);
	bool new_thread = !op->thread->data[hook->slot];

	op->thread->data[hook->slot] = &witness;
	if (!op->obj->inner) {
		seen[op->code].dones += !op->failed;
		seen[op->code].failed += op->failed;
		seen[op->code].timed += op->weight && !op->failed;
	}
	if (is_transfer)
		remember(peer);
	if (quiet || op->empty || op->ret == -FI_EAGAIN)
		return;
	TELL("done",
	     "\"op\":\"%s\",\"cause\":\"%s\",\"obj\":" U ",\"inner\":%d,\"ret\":%zd,\"id\":" U ","
	     "\"weight\":%u,\"in_order\":%d,\"expects\":%d,\"failed\":%d,\"consumed\":%d,"
	     "\"new_thread\":%d,\"peer\":%u,\"same_peer\":%d,\"len\":%zu,\"addr\":" U ","
	     "\"tag\":" U ",\"ignore\":" U ",\"data\":" U ",\"flags\":" U ",\"context\":%zu,"
	     "\"count\":%zu,\"buf\":%zu,\"offset\":" U ",\"key\":" U,
	     fiscope_op_name(op->code), op->cause ? fiscope_op_name(op->cause) : "", op->obj->id,
	     op->obj->inner, op->ret, op->id, op->weight,
	     op->start <= fiscope_op_end(op) && fiscope_op_end(op) <= fiscope_now(),
	     op->expects_completion, op->failed, op->consumed, new_thread, peer ? peer->id : 0,
	     peer && fiscope_peer_of(op->obj, op->addr) == peer, op->len, op->addr, op->tag,
	     op->ignore, op->data, is_transfer ? fiscope_op_flags(op) : op->flags,
	     (size_t)op->context, op->count, (size_t)op->buf, op->offset, op->key);
}

static void complete(const struct fiscope_completion *c)
{
	if (c->read->obj->inner)
		return;
	seen[c->code].completions++;
	if (quiet)
		return;
	TELL("complete",
	     "\"match\":%d,\"read\":\"%s\",\"context\":%zu,\"entry_flags\":" U ",\"entry_len\":%zu,"
	     "\"entry_tag\":" U ",\"entry_data\":" U ",\"error\":%d,\"last\":%d,\"op\":\"%s\","
	     "\"ep\":" U ",\"id\":" U ",\"in_order\":%d,\"weight\":%u,\"label\":%u,\"len\":%zu,"
	     "\"tag\":" U ",\"addr\":" U ",\"peer\":%u,\"buf\":%zu,\"source\":" U ",\"flags\":%u",
	     c->match, fiscope_op_name(c->read->code), (size_t)c->entry.op_context, c->entry.flags,
	     c->entry.len, c->entry.tag, c->entry.data, c->error, c->last,
	     c->code ? fiscope_op_name(c->code) : "", id_of(c->ep), c->id,
	     !c->weight || (c->posted && c->posted <= c->read->end), c->weight, c->label, c->len,
	     c->tag, c->addr, c->peer_id, (size_t)c->buf, c->source, c->flight_flags);
}

static void event(const struct fiscope_event *event)
{
	TELL("event",
	     "\"kind\":%d,\"obj\":" U ",\"name\":\"%s\",\"text\":\"%s\",\"value\":" U ","
	     "\"address\":\"%s\",\"outcome\":%d,\"alters\":%d,\"hits\":" U ",\"bytes\":" U,
	     event->kind, id_of(event->obj), event->name ? event->name : "",
	     event->text ? event->text : "", event->value, address_of(event->address),
	     event->rule.outcome, event->rule.alters, event->rule.hits, event->rule.bytes);
}

static void tell_counts(void)
{
	for (unsigned int code = 1; code < FISCOPE_OP_CALL_END; code++)
		if (seen[code].dones || seen[code].failed || seen[code].completions)
			TELL("seen",
			     "\"op\":\"%s\",\"posts\":" U ",\"dones\":" U ",\"timed\":" U ","
			     "\"failed\":" U ",\"completions\":" U,
			     fiscope_op_name(code), seen[code].posts, seen[code].dones,
			     seen[code].timed, seen[code].failed, seen[code].completions);
	memset(seen, 0, sizeof(seen));
}

static unsigned int wants(struct fiscope_obj *obj, enum fiscope_op_code code)
{
	(void)obj, (void)code;
	return wanted;
}

static void set_sampled(bool sampled)
{
	wanted = sampled ? FISCOPE_WANT_SOME_CALLS : FISCOPE_WANT_CALLS | FISCOPE_WANT_COMPLETIONS;
	fiscope_resubscribe(NULL);
}

static void tick(uint64_t now)
{
	TELL("tick", "\"now\":" U ",\"pid\":%d,\"thread\":%d", now, getpid(), gettid());
	if (witness.unsample) {
		set_sampled(false);
		witness.unsample = false;
	}
	witness.ticks++;
}

static void spawned(void *arg)
{
	TELL("spawned", "\"arg\":\"%s\",\"own_thread\":%d", (const char *)arg,
	     gettid() != getpid());
}

static int start(void)
{
	const struct fiscope_job *job = fiscope_job();

	if (getenv("WITNESS_DECLINES"))
		return -FI_ENOSYS;
	quiet = getenv("WITNESS_QUIET");
	witness.tell_counts = tell_counts;
	witness.tell_peers = tell_peers;
	witness.set_sampled = set_sampled;
	hook->flags = number_from("WITNESS_FLAGS");
	wanted = number_from("WITNESS_WANTS");
	hook->wants = wanted ? wants : NULL;
	for (size_t i = 0; i < FISCOPE_CLASS_COUNT; i++) {
		hook->ini[i] = ini;
		hook->fini[i] = fini;
	}
	if (getenv("WITNESS_SAMPLING"))
		fiscope_set_sampling(number_from("WITNESS_SAMPLING"));
	TELL("start",
	     "\"job\":\"%s\",\"host\":\"%s\",\"rank\":%d,\"size\":%d,\"local_rank\":%d,"
	     "\"dir\":\"%s\",\"clock\":\"%s\",\"wall\":" U,
	     job->id, job->host, job->rank, job->size, job->local_rank, fiscope_job_dir(),
	     fiscope_clock_name(), fiscope_wall_time(fiscope_now()));
	fiscope_warn("witness-note", "%d warning", 1);
	fiscope_warn("witness-note", "%d warnings", 2);
	return fiscope_spawn("witness", spawned, "given");
}

static void stop(void)
{
	fiscope_emit(&(struct fiscope_event){
		.kind = FISCOPE_EVENT_COUNTER, .name = "witnessed", .text = "things", .value = 7 });
	TELL("stop", "\"pid\":%d", getpid());
}

static void forked(void)
{
	TELL("forked", "\"pid\":%d", getpid());
}

/* The hook ends where its mapping does, so a core that reads past it faults. */
static struct fiscope_hook *place_hook(void)
{
	static const uint32_t store_of_format2[16] = { 2 };
	const char *given = getenv("WITNESS_IS"), *is = given ? given : "";
	bool is_abi1 = !strcmp(is, "abi1");
	size_t size = is_abi1 ? offsetof(struct fiscope_hook, wants) : sizeof(*hook);
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *pages =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct fiscope_hook whole = {
		.abi = is_abi1 ? 1 : FISCOPE_HOOK_ABI,
		.name = "witness",
		.start = start,
		.stop = stop,
		.forked = forked,
		.tick = tick,
		.post = post,
		.done = done,
		.complete = complete,
		.event = event,
		.reserved = { strcmp(is, "tallying") ? NULL : &witness },
		.store = strcmp(is, "storing") ? NULL : (const void *)store_of_format2,
	};

	if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE))
		abort();
	return hook = memcpy(pages + page - size, &whole, size);
}

FISCOPE_HOOK(*(hook ? hook : place_hook()))

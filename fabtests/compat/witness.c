/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A release 1 hook that uses every callback and function, and prints what it is given.
 *
 * WITNESS_FLAGS and WITNESS_SAMPLING set its flags and sampling. WITNESS_BOOKS makes it keep the
 * books, WITNESS_QUIET only count calls, WITNESS_DECLINES fail to start, and WITNESS_REFUSES=CLASS
 * refuse those objects.
 */

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fiscope/hook.h>

#include "witness.h"

#define MOST 4096
#define U "%" PRIu64

struct book {
	struct fiscope_tally tally;
	unsigned int code;
	uint32_t peer_id;
	bool empty;
	uint64_t timed_calls, timed_completions, shorter_len;
};

static struct fiscope_hook *hook;
static struct witness witness;
static bool quiet;
static struct {
	uint64_t posts, dones, timed, failed, completions;
} seen[FISCOPE_OP_LIMIT];
static struct book books[MOST];
static struct {
	struct fiscope_flight *entries;
	size_t count;
} tables[MOST];
static const struct fiscope_peer *peers[MOST];
static size_t book_count, table_count, peer_count;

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
	     "\"tag\":" U ",\"addr\":" U ",\"peer\":%u,\"buf\":%zu,\"tallied\":\"%s\",\"flags\":%u",
	     c->match, fiscope_op_name(c->read->code), (size_t)c->entry.op_context, c->entry.flags,
	     c->entry.len, c->entry.tag, c->entry.data, c->error, c->last,
	     c->code ? fiscope_op_name(c->code) : "", id_of(c->ep), c->id,
	     !c->weight || (c->posted && c->posted <= c->read->end), c->weight, c->label, c->len,
	     c->tag, c->addr, c->peer_id, (size_t)c->buf,
	     book_count && c->tally ? fiscope_op_name(((struct book *)c->tally)->code) : "",
	     c->flight_flags);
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

static struct fiscope_tally *tally(const struct fiscope_op *op)
{
	struct book wanted = { .code = op->code, .empty = op->empty };

	if (fiscope_op_is_transfer(op->code) && op->peer)
		wanted.peer_id = op->peer->id;
	for (struct book *book = books; book < books + book_count; book++)
		if (book->code == wanted.code && book->peer_id == wanted.peer_id &&
		    book->empty == wanted.empty)
			return &book->tally;
	/* Stands for a book-keeper that has no room. */
	if (op->code == FISCOPE_OP_TINJECT || book_count == MOST)
		return NULL;
	books[book_count] = wanted;
	return &books[book_count++].tally;
}

static struct fiscope_flight *flights(size_t count)
{
	size_t size = count * sizeof(struct fiscope_flight);
	void *entries = table_count < MOST ? aligned_alloc(64, size) : NULL;

	if (!entries)
		return NULL;
	tables[table_count].count = count;
	return tables[table_count++].entries = memset(entries, 0, size);
}

static void time_call(struct fiscope_slots *thread, struct fiscope_tally *tally, uint64_t ns,
		      uint32_t weight)
{
	if (thread && tally && ns < 100 * UINT64_C(1000000000))
		((struct book *)tally)->timed_calls += weight;
}

static void time_completion(struct fiscope_slots *thread, struct fiscope_tally *tally, uint64_t ns,
			    uint32_t weight, size_t shorter_len)
{
	if (!thread || !tally || ns >= 100 * UINT64_C(1000000000))
		return;
	((struct book *)tally)->timed_completions += weight;
	if (shorter_len != SIZE_MAX)
		((struct book *)tally)->shorter_len = shorter_len;
}

static void tell_books(void)
{
	for (const struct book *b = books; b < books + book_count; b++)
		TELL("book",
		     "\"op\":\"%s\",\"peer\":%u,\"empty\":%d,\"count\":" U ",\"bytes\":" U ","
		     "\"completed\":" U ",\"received\":" U ",\"timed_calls\":" U ","
		     "\"timed_completions\":" U ",\"shorter_len\":" U,
		     fiscope_op_name(b->code), b->peer_id, b->empty, b->tally.count, b->tally.bytes,
		     b->tally.completed, b->tally.received, b->timed_calls, b->timed_completions,
		     b->shorter_len);
	for (size_t i = 0; i < table_count; i++)
		for (const struct fiscope_flight *f = tables[i].entries;
		     f < tables[i].entries + tables[i].count; f++)
			if (f->stamp % (1 << FISCOPE_FLIGHT_STATE_BITS) != FISCOPE_FLIGHT_UNUSED)
				TELL("flight",
				     "\"id\":" U ",\"state\":" U ",\"op\":\"%s\",\"context\":" U ","
				     "\"len\":" U ",\"tag\":" U ",\"ignore\":" U ",\"in_order\":%d,"
				     "\"peer\":%u,\"flags\":%u,\"addr\":" U,
				     f->stamp >> FISCOPE_FLIGHT_STATE_BITS,
				     f->stamp % (1 << FISCOPE_FLIGHT_STATE_BITS),
				     fiscope_op_name(f->code), f->context, f->len, f->tag,
				     f->ignore, f->posted && f->posted <= fiscope_now(), f->peer_id,
				     f->flags & 0xffU, f->addr);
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

static void set_sampled(bool sampled)
{
	fiscope_set_sampled(hook, sampled);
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
	witness.tell_books = tell_books;
	witness.tell_peers = tell_peers;
	witness.set_sampled = set_sampled;
	hook->flags = number_from("WITNESS_FLAGS");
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
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *pages =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE))
		abort();
	hook = (struct fiscope_hook *)(pages + page) - 1;
	*hook = (struct fiscope_hook){
		.abi = FISCOPE_HOOK_ABI,
		.name = "witness",
		.start = start,
		.stop = stop,
		.forked = forked,
		.tick = tick,
		.post = post,
		.done = done,
		.complete = complete,
		.event = event,
	};
	if (getenv("WITNESS_BOOKS")) {
		hook->tally = tally;
		hook->flights = flights;
		hook->time_call = time_call;
		hook->time_completion = time_completion;
	}
	return hook;
}

FISCOPE_HOOK(*(hook ? hook : place_hook()))

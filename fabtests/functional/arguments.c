/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* For every row of fiscope/ops.h, the arguments must reach the provider, and its result the caller. */

#include "fabtests/functional/sent_call.h"
#include "prov/core/args.h"

#define REPEATS 8
/* Thousands of polls are timed before any takes the fast path. */
#define POLL_REPEATS 5000

static struct {
	struct fid_fabric *fabric;
	struct fid_domain *domain, *mr;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_eq *eq;
	struct fid_cntr *cntr;
	struct fid_wait *wait;
	struct fid_poll *poll;
	struct fid_ep *fid, *ep, *cm, *msg, *rma, *tagged, *atomic, *collective;
} owner_of;

#define TABLE_fid(object) (object)->fid.ops
#define TABLE_fabric(object) (object)->ops
#define TABLE_domain(object) (object)->ops
#define TABLE_mr(object) (object)->mr
#define TABLE_av(object) (object)->ops
#define TABLE_cq(object) (object)->ops
#define TABLE_eq(object) (object)->ops
#define TABLE_cntr(object) (object)->ops
#define TABLE_wait(object) (object)->ops
#define TABLE_poll(object) (object)->ops
#define TABLE_ep(object) (object)->ops
#define TABLE_cm(object) (object)->cm
#define TABLE_msg(object) (object)->msg
#define TABLE_rma(object) (object)->rma
#define TABLE_tagged(object) (object)->tagged
#define TABLE_atomic(object) (object)->atomic
#define TABLE_collective(object) (object)->collective

#define TYPE_OF(member) __typeof__(((struct fiscope_op *)0)->member)
#define IS_POINTER(member) \
	(__builtin_classify_type((TYPE_OF(member))0) == __builtin_classify_type(""))
#define MAKE(member)                                                                          \
	TYPE_OF(member)                                                                       \
	member = (TYPE_OF(member))sent_call_make_argument(#member, IS_POINTER(member), seed); \
	sent_call_add((uint64_t)(member));
#define CALLER(id, table, slot, ...)                                                  \
	static void call_##id(uint64_t seed UNUSED, ssize_t answer)                   \
	{                                                                             \
		void *self = owner_of.table;                                          \
                                                                                      \
		sent_call_begin(FISCOPE_OP_##id, self, answer);                       \
		EACH(MAKE, __VA_ARGS__)                                               \
		sent_call_check((ssize_t)TABLE_##table(owner_of.table)                \
					->slot(self EACH(AS_ARGUMENT, __VA_ARGS__))); \
	}
#define TRANSFER_CALLER(id, name, table, slot, traits, shape, ...) \
	CALLER(id, table, slot, __VA_ARGS__)
#define CALL_CALLER(id, name, table, slot, traits, type, self_type, ...) \
	CALLER(id, table, slot, __VA_ARGS__)
FISCOPE_TRANSFERS(TRANSFER_CALLER)
FISCOPE_CALLS(CALL_CALLER)

#define LIST_CALLER(id, ...) [FISCOPE_OP_##id] = call_##id,
static void (*const callers[FISCOPE_OP_CALL_END])(uint64_t seed, ssize_t answer) = {
	FISCOPE_TRANSFERS(LIST_CALLER) FISCOPE_CALLS(LIST_CALLER)
};

static void open_owners(void)
{
	start(hints_for(FI_MSG | FI_DIRECTED_RECV));
	open_pair(FI_CQ_FORMAT_TAGGED, 0);
	owner_of.fabric = rig.fabric;
	owner_of.domain = owner_of.mr = rig.domain;
	owner_of.av = rig.av;
	owner_of.cq = a.cq;
	owner_of.cntr = open_counter();
	MUST(fi_eq_open(rig.fabric, &(struct fi_eq_attr){ 0 }, &owner_of.eq, NULL));
	MUST(fi_wait_open(rig.fabric, &(struct fi_wait_attr){ 0 }, &owner_of.wait));
	MUST(fi_poll_open(rig.domain, &(struct fi_poll_attr){ 0 }, &owner_of.poll));
	owner_of.fid = owner_of.ep = owner_of.cm = owner_of.msg = owner_of.rma = a.ep;
	owner_of.tagged = owner_of.atomic = owner_of.collective = a.ep;
	mock->log = NULL;
}

/* The transcript has the name, and then the number of calls once all have passed. */
static void try_row(enum fiscope_op_code code)
{
	static const ssize_t answers[] = { 0, -FI_EAGAIN, -FI_EIO, 1 };
	int repeats = fiscope_op_traits(code) == FISCOPE_POLL ? POLL_REPEATS : REPEATS, made = 0;

	printf("%s ", fiscope_op_name(code));
	for (size_t i = code == FISCOPE_OP_CLOSE; i < ARRAY_SIZE(answers); i++)
		for (int repeat = 0; repeat < repeats; repeat++, made++)
			callers[code](code * ARRAY_SIZE(answers) + i, answers[i]);
	printf("%d\n", made);
}

SCENARIO(arguments)
{
	open_owners();
	for (enum fiscope_op_code code = 0; code < ARRAY_SIZE(callers); code++)
		if (callers[code])
			try_row(code);
	MUST(fi_close(&owner_of.poll->fid));
	MUST(fi_close(&owner_of.wait->fid));
	MUST(fi_close(&owner_of.eq->fid));
	MUST(fi_close(&owner_of.cntr->fid));
	finish();
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The mock's tables have a slot for each row of fiscope/ops.h, and the rest are written out. */

#include <string.h>

#include "fabtests/mock/provider.h"
#include "prov/core/args.h"
#include "prov/core/shape.h"

/* Returns whether the script answers the call. */
static bool note(const struct mock_call *call, const char *variant)
{
	if (!is_ours(call->self))
		__builtin_trap();
	script.last = *call;
	script.calls++;
	if (script.log)
		fprintf(script.log, "mock: %s%s\n", fiscope_op_name(call->code), variant);
	if (!script.answers)
		return false;
	script.answers--;
	return true;
}

#define AS_WORD(member) (uint64_t)(member),
#define SLOT(function, variant, id, type, self_type, describe, perform, ...)  \
	static type function(self_type *self EACH(AS_PARAMETER, __VA_ARGS__)) \
	{                                                                     \
		struct mock_call call = { FISCOPE_OP_##id,                    \
					  self,                               \
					  { EACH(AS_WORD, __VA_ARGS__) 0 } }; \
		struct fiscope_op op;                                         \
                                                                              \
		if (note(&call, variant))                                     \
			return (type)script.answer;                           \
		op = (struct fiscope_op){ .code = call.code };                \
		EACH(INTO_OP, __VA_ARGS__)                                    \
		describe(&op);                                                \
		return (type)perform(object_of(self), &op);                   \
	}
#define TRANSFER_SLOTS(id, name, table, slot, traits, shape, ...)                              \
	SLOT(usual_##id, "", id, ssize_t, struct fid_ep, shape_##shape, transfer, __VA_ARGS__) \
	SLOT(replacement_##id, " (replacement)", id, ssize_t, struct fid_ep, shape_##shape,    \
	     transfer, __VA_ARGS__)
#define CALL_SLOTS(id, name, table, slot, traits, type, self_type, ...)                        \
	SLOT(usual_##id, "", id, type, self_type, shape_flat, object_call, __VA_ARGS__)        \
	SLOT(replacement_##id, " (replacement)", id, type, self_type, shape_flat, object_call, \
	     __VA_ARGS__)

FISCOPE_TRANSFERS(TRANSFER_SLOTS)
FISCOPE_CALLS(CALL_SLOTS)

static int copy_address(uint64_t address, void *to, size_t *len)
{
	size_t room = *len;

	*len = sizeof(address);
	if (room < sizeof(address))
		return -FI_ETOOSMALL;
	memcpy(to, &address, sizeof(address));
	return 0;
}

static int setname(fid_t fid, void *address, size_t len UNUSED)
{
	memcpy(&object_of(fid)->value, address, sizeof(uint64_t));
	return 0;
}

static int getname(fid_t fid, void *address, size_t *len)
{
	return copy_address(object_of(fid)->value, address, len);
}

static int getpeer(struct fid_ep *ep, void *address, size_t *len)
{
	return copy_address(~object_of(ep)->value, address, len);
}

/* Real providers do not check an fi_addr_t, so a bad one must fail the test. */
static int lookup(struct fid_av *av, fi_addr_t addr, void *address, size_t *len)
{
	if (addr >= MAX_ADDRESSES || !object_of(av)->addresses[addr])
		__builtin_trap();
	return copy_address(object_of(av)->addresses[addr], address, len);
}

static const char *straddr(struct fid_av *av UNUSED, const void *address UNUSED, char *text,
			   size_t *len)
{
	*len = (size_t)snprintf(text, *len, "mock address") + 1;
	return text;
}

static int tostr(const struct fid *fid, char *text, size_t len)
{
	return snprintf(text, len, "mock of class %zu", fid->fclass);
}

static const char *cq_strerror(struct fid_cq *cq UNUSED, int error, const void *data UNUSED,
			       char *text, size_t len)
{
	snprintf(text, len, "mock error %d", error);
	return text;
}

static const char *eq_strerror(struct fid_eq *eq UNUSED, int error, const void *data, char *text,
			       size_t len)
{
	return cq_strerror(NULL, error, data, text, len);
}

static ssize_t eq_write(struct fid_eq *eq UNUSED, uint32_t event UNUSED, const void *buf UNUSED,
			size_t len, uint64_t flags UNUSED)
{
	return (ssize_t)len;
}

static int counter_add(struct fid_cntr *counter, uint64_t value)
{
	object_of(counter)->value += value;
	return 0;
}

static int counter_set(struct fid_cntr *counter, uint64_t value)
{
	object_of(counter)->value = value;
	return 0;
}

static int get_option(fid_t fid UNUSED, int level UNUSED, int name UNUSED, void *value UNUSED,
		      size_t *len UNUSED)
{
	return -FI_ENOPROTOOPT;
}

static ssize_t size_left(struct fid_ep *ep UNUSED)
{
	return MAX_ADDRESSES;
}

static int atomic_valid(struct fid_ep *ep UNUSED, enum fi_datatype datatype UNUSED,
			enum fi_op op UNUSED, size_t *count)
{
	*count = 1;
	return 0;
}

static int unknown_slot(struct fid_cq *cq)
{
	return is_ours(&cq->fid) ? MOCK_UNKNOWN_SLOT_ANSWER : -FI_EINVAL;
}

static void add_other_slots(struct tables *tables)
{
	tables->fid.tostr = tostr;
	tables->av.lookup = lookup;
	tables->av.straddr = straddr;
	tables->cq.strerror = cq_strerror;
	tables->later_cq.unknown = unknown_slot;
	tables->cq.size = sizeof(tables->later_cq);
	tables->eq.write = eq_write;
	tables->eq.strerror = eq_strerror;
	tables->cntr.add = tables->cntr.adderr = counter_add;
	tables->cntr.set = tables->cntr.seterr = counter_set;
	tables->ep.getopt = get_option;
	tables->ep.rx_size_left = tables->ep.tx_size_left = size_left;
	tables->cm.setname = setname;
	tables->cm.getname = getname;
	tables->cm.getpeer = getpeer;
	tables->atomic.writevalid = tables->atomic.readwritevalid = atomic_valid;
	tables->atomic.compwritevalid = atomic_valid;
}

struct tables usual, replacement, odd;

#define INSTALL(id, name, table, slot, ...)        \
	usual.table.slot = usual_##id;             \
	replacement.table.slot = replacement_##id; \
	usual.table.size = replacement.table.size = sizeof(usual.table);

void tables_build(void)
{
	FISCOPE_TRANSFERS(INSTALL)
	FISCOPE_CALLS(INSTALL)
	add_other_slots(&usual);
	add_other_slots(&replacement);

	odd = usual;
	odd.msg.size = 0;
	odd.tagged.size = sizeof(struct fi_ops_wait);
	odd.collective.size = offsetof(struct fi_ops_collective, barrier2);
	odd.rma.readv = NULL;
	odd.cm.getname = NULL;
	odd.cm.getpeer = NULL;
}

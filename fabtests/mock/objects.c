/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens, binds, enables and closes the mock's objects, with the quirks of real providers. */

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fabtests/mock/provider.h"

#define DIRECTIONS (FI_TRANSMIT | FI_RECV)
#define FIRST_NAME 1000
#define KEY_AT_ENABLE 0x5eed

static bool has_quirk(enum mock_quirk quirk)
{
	return script.quirks & quirk;
}

bool is_ours(const struct fid *fid)
{
	return object_of(fid)->self == object_of(fid);
}

static void use(struct object **holder, struct object *object)
{
	if (*holder)
		(*holder)->users--;
	if (object)
		object->users++;
	*holder = object;
}

static struct object *new_object(struct object *parent, size_t fclass, void *context)
{
	struct object *object = calloc(1, sizeof(*object));

	if (!object)
		abort();
	object->fid = (struct fid){ fclass, context, &usual.fid };
	object->self = object;
	object->opens = 1;
	use(&object->parent, parent);
	return object;
}

static struct object *open_child(struct object *parent, const struct fiscope_op *op, size_t fclass)
{
	struct object *object = new_object(parent, fclass, op->context);

	*op->opened = &object->fid;
	return object;
}

int open_fabric(struct fi_fabric_attr *attr UNUSED, struct fid_fabric **fabric, void *context)
{
	*fabric = &new_object(NULL, FI_CLASS_FABRIC, context)->fabric;
	(*fabric)->ops = &usual.fabric;
	return 0;
}

static int stack(struct object *domain, struct fi_info *info)
{
	struct fid_fabric *fabric;
	struct fid_domain *inner;
	int error;

	script.quirks &= ~MOCK_STACKS;
	error = fi_fabric(info->fabric_attr, &fabric, NULL);
	if (!error)
		error = fi_domain(fabric, info, &inner, NULL);
	script.quirks |= MOCK_STACKS;
	if (error)
		return error;
	domain->beneath[0] = &inner->fid;
	domain->beneath[1] = &fabric->fid;
	return 0;
}

static int open_domain(struct object *fabric, const struct fiscope_op *op)
{
	struct object *domain = open_child(fabric, op, FI_CLASS_DOMAIN);

	domain->domain.ops = &usual.domain;
	domain->domain.mr = &usual.mr;
	return has_quirk(MOCK_STACKS) ? stack(domain, op->info) : 0;
}

int open_cq(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **opened)
{
	static const size_t entry_sizes[] = {
		[FI_CQ_FORMAT_UNSPEC] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
		[FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
		[FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
	};
	struct object *cq;

	if (!is_ours(&domain->fid))
		return -FI_EINVAL;
	if (attr->format == FI_CQ_FORMAT_UNSPEC && has_quirk(MOCK_PICKS_FORMAT))
		attr->format = FI_CQ_FORMAT_TAGGED;
	cq = new_object(object_of(domain), FI_CLASS_CQ, NULL);
	cq->cq.ops = &usual.cq;
	cq->entry_size = entry_sizes[attr->format];
	if (attr->format == FI_CQ_FORMAT_UNSPEC && !strcmp(mock_provider.name, "lpp"))
		cq->entry_size = sizeof(struct fi_cq_tagged_entry);
	*opened = &cq->cq;
	return 0;
}

static int open_cq_or_peer(struct object *domain, const struct fiscope_op *op)
{
	int error = open_cq(&domain->domain, op->cq_attr, op->opened_cq);

	if (!error && op->cq_attr->flags & FI_PEER)
		object_of(*op->opened)->owner = ((struct fi_peer_cq_context *)op->context)->cq;
	return error;
}

static void set_data_tables(struct fid_ep *ep, struct tables *tables)
{
	ep->msg = &tables->msg;
	ep->rma = &tables->rma;
	ep->tagged = &tables->tagged;
	ep->atomic = tables == &odd ? NULL : &tables->atomic;
	ep->collective = &tables->collective;
}

static struct object *open_endpoint(struct object *parent, const struct fiscope_op *op,
				    size_t fclass)
{
	static uint64_t next_name = FIRST_NAME;
	struct tables *tables = has_quirk(MOCK_ODD_TABLES) ? &odd : &usual;
	struct object *ep = open_child(parent, op, fclass);

	ep->value = next_name++;
	ep->ep.ops = &tables->ep;
	ep->ep.cm = &tables->cm;
	set_data_tables(&ep->ep, tables);
	if (has_quirk(MOCK_OWNS_MSG_TABLE)) {
		ep->ep.msg = ep->own_msg = malloc(sizeof(*ep->own_msg));
		if (!ep->own_msg)
			abort();
		*ep->own_msg = usual.msg;
	}
	return ep;
}

static void open_described_endpoint(struct object *domain, const struct fiscope_op *op)
{
	struct object *ep = open_endpoint(
		domain, op, op->code == FISCOPE_OP_SCALABLE_EP ? FI_CLASS_SEP : FI_CLASS_EP);

	ep->sides[false].op_flags = op->info->tx_attr->op_flags;
	ep->sides[true].op_flags = op->info->rx_attr->op_flags;
	if (op->code == FISCOPE_OP_ENDPOINT2 && op->flags & FI_PEER_TRANSFER)
		((struct fi_peer_transfer_context *)op->context)->ep = &ep->ep;
}

static void open_or_reuse(struct object *parent, const struct fiscope_op *op, size_t fclass)
{
	if (parent->reused) {
		parent->reused->opens++;
		*op->opened = &parent->reused->fid;
		return;
	}
	if (fclass == FI_CLASS_MR)
		open_child(parent, op, fclass);
	else
		open_endpoint(parent, op, fclass);
	if (has_quirk(MOCK_REUSES_OBJECTS))
		parent->reused = object_of(*op->opened);
}

static void swap_tagged_table(struct fid_ep *ep)
{
	if (has_quirk(MOCK_REPLACES_TAGGED_TABLE))
		ep->tagged =
			object_of(ep)->sides[false].op_flags ? &usual.tagged : &replacement.tagged;
}

static int bind_to(struct object *ep, struct fid *target, uint64_t flags)
{
	if (target->fclass == FI_CLASS_MEM_MONITOR)
		return 0;
	if (!is_ours(target))
		return -FI_EINVAL;
	for (int receives = 0; receives < 2; receives++) {
		struct side *side = &ep->sides[receives];

		if (!(flags & (receives ? FI_RECV : FI_TRANSMIT)))
			continue;
		use(target->fclass == FI_CLASS_CQ ? &side->cq : &side->counter, object_of(target));
		if (target->fclass == FI_CLASS_CQ) {
			side->selective = flags & FI_SELECTIVE_COMPLETION;
			swap_tagged_table(&ep->ep);
		}
	}
	return 0;
}

static int open_subdomain(struct object *ep)
{
	struct fi_info info = { 0 };
	struct fi_rx_attr attr = { 0 };
	struct fid_domain *domain;
	struct fid_ep *srx;

	if (ep->parent->domain.ops != &usual.domain ||
	    fi_domain(&ep->parent->parent->fabric, &info, &domain, NULL) ||
	    fi_srx_context(domain, &attr, &srx, NULL))
		return -FI_EDOMAIN;
	ep->beneath[0] = &srx->fid;
	ep->beneath[1] = &domain->fid;
	return 0;
}

static int enable(struct object *object)
{
	if (object->fid.fclass == FI_CLASS_MR) {
		object->mr.key = KEY_AT_ENABLE;
		return 0;
	}
	if (object->own_msg)
		object->ep.msg->recv = replacement.msg.recv;
	if (has_quirk(MOCK_REPLACES_DATA_TABLES))
		set_data_tables(&object->ep, &replacement);
	for (size_t i = 0; has_quirk(MOCK_REPLACES_CQ_TABLE) && i < 2; i++)
		object->sides[i].cq->cq.ops = &replacement.cq;
	return has_quirk(MOCK_MULTIPLEXES) ? open_subdomain(object) : 0;
}

static void set_op_flags(struct object *ep, uint64_t flags)
{
	ep->sides[!(flags & FI_TRANSMIT)].op_flags = flags & ~DIRECTIONS;
	swap_tagged_table(&ep->ep);
}

/* Like sockets, cxi and psm3, this copies the whole endpoint, tables and all. */
static void make_alias(struct object *ep, const struct fi_alias *request)
{
	struct object *alias = new_object(ep, FI_CLASS_EP, NULL);

	alias->ep = ep->ep;
	for (size_t i = 0; i < 2; i++) {
		alias->sides[i].op_flags = ep->sides[i].op_flags;
		alias->sides[i].selective = ep->sides[i].selective;
		use(&alias->sides[i].cq, ep->sides[i].cq);
	}
	set_op_flags(alias, request->flags);
	*request->fid = &alias->fid;
}

static int control(struct object *object, int command, void *arg)
{
	switch (command) {
	case FI_ENABLE:
		return enable(object);
	case FI_SETOPSFLAG:
		set_op_flags(object, *(uint64_t *)arg);
		return 0;
	case FI_ALIAS:
		make_alias(object, arg);
		return 0;
	case FI_EXPORT_FID:
		*((struct fi_fid_export *)arg)->fid =
			&new_object(object, FI_CLASS_UNSPEC, NULL)->fid;
		return 0;
	default:
		return -FI_ENOSYS;
	}
}

/* shm and rxm decide by the address of ep->msg what an endpoint owns. */
static bool has_foreign_msg_table(const struct object *object)
{
	const struct fi_ops_msg *msg = object->ep.msg;

	return object->fid.fclass == FI_CLASS_EP && msg != object->own_msg && msg != &usual.msg &&
	       msg != &replacement.msg && msg != &odd.msg;
}

static int close_object(struct object *object)
{
	if (object->opens > 1) {
		object->opens--;
		return 0;
	}
	if (object->users)
		return -FI_EBUSY;
	if (has_foreign_msg_table(object))
		return -FI_EFAULT;
	for (size_t i = 0; i < 2; i++) {
		if (object->beneath[i] && fi_close(object->beneath[i]))
			return -FI_EIO;
		use(&object->sides[i].cq, NULL);
		use(&object->sides[i].counter, NULL);
	}
	if (object->parent && object->parent->reused == object)
		object->parent->reused = NULL;
	use(&object->parent, NULL);
	if (object->own_msg)
		free(object->ep.msg);
	free(object->entries);
	free(object);
	return 0;
}

static int insert_addresses(struct object *av, const struct fiscope_op *op)
{
	size_t done = 0;

	for (fi_addr_t addr = 0; addr < MAX_ADDRESSES && done < op->count; addr++) {
		if (av->addresses[addr])
			continue;
		memcpy(&av->addresses[addr], (const uint64_t *)op->buf + done, sizeof(uint64_t));
		if (op->addrs)
			op->addrs[done] = addr;
		done++;
	}
	return (int)done;
}

static int open_object(struct object *parent, const struct fiscope_op *op)
{
	switch (op->code) {
	case FISCOPE_OP_DOMAIN:
	case FISCOPE_OP_DOMAIN2:
		return open_domain(parent, op);
	case FISCOPE_OP_CQ_OPEN:
		return open_cq_or_peer(parent, op);
	case FISCOPE_OP_ENDPOINT:
	case FISCOPE_OP_ENDPOINT2:
	case FISCOPE_OP_SCALABLE_EP:
		open_described_endpoint(parent, op);
		break;
	case FISCOPE_OP_TX_CONTEXT:
		open_or_reuse(parent, op, FI_CLASS_TX_CTX);
		break;
	case FISCOPE_OP_RX_CONTEXT:
		open_or_reuse(parent, op, FI_CLASS_RX_CTX);
		break;
	case FISCOPE_OP_SRX_CONTEXT:
		/* Given a peer's context, shm 1.17 returns none of its own. */
		if (!(op->rx_attr->op_flags & FI_PEER))
			open_endpoint(parent, op, FI_CLASS_SRX_CTX);
		break;
	case FISCOPE_OP_STX_CONTEXT:
		open_endpoint(parent, op, FI_CLASS_STX_CTX);
		break;
	case FISCOPE_OP_PASSIVE_EP:
		open_endpoint(parent, op, FI_CLASS_PEP);
		break;
	case FISCOPE_OP_AV_OPEN:
		open_child(parent, op, FI_CLASS_AV)->av.ops = &usual.av;
		break;
	case FISCOPE_OP_EQ_OPEN:
		open_child(parent, op, FI_CLASS_EQ)->eq.ops = &usual.eq;
		break;
	case FISCOPE_OP_CNTR_OPEN:
		open_child(parent, op, FI_CLASS_CNTR)->cntr.ops = &usual.cntr;
		break;
	case FISCOPE_OP_WAIT_OPEN:
		open_child(parent, op, FI_CLASS_WAIT)->wait.ops = &usual.wait;
		break;
	case FISCOPE_OP_POLL_OPEN:
		open_child(parent, op, FI_CLASS_POLL)->poll.ops = &usual.poll;
		break;
	case FISCOPE_OP_JOIN:
		open_child(parent, op, FI_CLASS_MC);
		break;
	case FISCOPE_OP_AV_SET:
		open_child(parent, op, FI_CLASS_AV_SET);
		break;
	default:
		open_or_reuse(parent, op, FI_CLASS_MR);
	}
	return 0;
}

/* Reads and connections re-enter the public tables, as they do in most providers. */
ssize_t object_call(struct object *object, const struct fiscope_op *op)
{
	while (script.registration_hangs && fiscope_op_traits(op->code) & FISCOPE_REGISTERS)
		pause();
	if (fiscope_op_traits(op->code) & FISCOPE_OPENS)
		return open_object(object, op);
	switch (op->code) {
	case FISCOPE_OP_CQ_READ:
	case FISCOPE_OP_CQ_SREAD:
	case FISCOPE_OP_CQ_SREADFROM:
		return fi_cq_readfrom(&object->cq, op->rbuf, op->count, op->addrs);
	case FISCOPE_OP_CQ_READFROM:
		return cq_take(object, op->rbuf, op->count, op->addrs);
	case FISCOPE_OP_CQ_READERR:
		return cq_take_error(object, op->cq_error);
	case FISCOPE_OP_EQ_SREAD:
		return fi_eq_read(&object->eq, op->event, op->rbuf, op->count, op->flags);
	case FISCOPE_OP_EQ_READ:
	case FISCOPE_OP_EQ_READERR:
		return -FI_EAGAIN;
	case FISCOPE_OP_CNTR_READ:
		return (ssize_t)object->value;
	case FISCOPE_OP_CNTR_WAIT:
		return fi_cntr_read(&object->cntr) < op->data ? -FI_ETIMEDOUT : 0;
	case FISCOPE_OP_AV_INSERT:
		return insert_addresses(object, op);
	case FISCOPE_OP_AV_REMOVE:
		for (size_t i = 0; i < op->count; i++)
			object->addresses[op->addrs[i]] = 0;
		return 0;
	case FISCOPE_OP_CONNECT:
	case FISCOPE_OP_ACCEPT:
		return fi_enable(&object->ep);
	case FISCOPE_OP_BIND:
		return bind_to(object, op->target, op->flags);
	case FISCOPE_OP_CONTROL:
		return control(object, op->command, op->arg);
	case FISCOPE_OP_OPEN_OPS:
		*op->ops = &script;
		return strcmp(op->name, MOCK_SCRIPT) ? -FI_ENOSYS : 0;
	case FISCOPE_OP_CLOSE:
		return close_object(object);
	default:
		return 0;
	}
}

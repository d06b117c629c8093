/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef FISCOPE_HOOK_H
#define FISCOPE_HOOK_H

/* The plug-in interface; see fiscope_hook(3). Structures and enumerations grow at the end only. */

#include <stdbool.h>
#include <stdint.h>

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_collective.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <rdma/providers/fi_prov.h>

#include <fiscope/ops.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FISCOPE_HOOK_ABI 2
#define FISCOPE_MAX_HOOKS 8
#define FISCOPE_API __attribute__((visibility("default")))

enum fiscope_class {
	FISCOPE_CLASS_FABRIC,
	FISCOPE_CLASS_DOMAIN,
	FISCOPE_CLASS_EP,
	FISCOPE_CLASS_PEP,
	FISCOPE_CLASS_SEP,
	FISCOPE_CLASS_TX_CTX,
	FISCOPE_CLASS_RX_CTX,
	FISCOPE_CLASS_STX_CTX,
	FISCOPE_CLASS_SRX_CTX,
	FISCOPE_CLASS_ALIAS,
	FISCOPE_CLASS_CQ,
	FISCOPE_CLASS_EQ,
	FISCOPE_CLASS_AV,
	FISCOPE_CLASS_MR,
	FISCOPE_CLASS_CNTR,
	FISCOPE_CLASS_WAIT,
	FISCOPE_CLASS_POLL,
	FISCOPE_CLASS_MC,
	FISCOPE_CLASS_AV_SET,
	FISCOPE_CLASS_COUNT,
	FISCOPE_CLASS_LIMIT = 32,
};

static inline const char *fiscope_class_name(unsigned int fclass)
{
	static const char *const names[FISCOPE_CLASS_COUNT] = {
		"fabric",  "domain",  "ep",    "pep", "sep",	"tx_ctx", "rx_ctx",
		"stx_ctx", "srx_ctx", "alias", "cq",  "eq",	"av",	  "mr",
		"cntr",	   "wait",    "poll",  "mc",  "av_set",
	};

	return fclass < FISCOPE_CLASS_COUNT ? names[fclass] : "unknown";
}

/* One pointer for each hook, NULL at first; a hook uses data[hook.slot]. */
struct fiscope_slots {
	void *data[FISCOPE_MAX_HOOKS];
};

/* One direction of an endpoint. */
struct fiscope_side {
	struct fiscope_obj *cq; /* NULL if none is bound, and on a shared receive context */
	uint64_t op_flags;
	bool selective; /* bound with FI_SELECTIVE_COMPLETION */
};

/* An object that the application opened. Hooks write to nothing but their own slot. */
struct fiscope_obj {
	struct fid *fid; /* the provider's own object */
	struct fiscope_obj *parent;
	uint64_t id; /* from 1, never reused in a process */
	enum fiscope_class fclass;
	bool inner; /* opened by a provider that is stacked on another */
	struct fiscope_slots slots;
	const struct fi_provider *hooked; /* for fi_log */
	const char *provider; /* "verbs;ofi_rxm" from the domain down */
	const char *domain; /* "" above the domain */
	uint32_t addr_format;
	enum fi_cq_format cq_format; /* CQs; never FI_CQ_FORMAT_UNSPEC */
	size_t len; /* memory regions */
	/* Endpoints of every kind. */
	enum fi_ep_type ep_type;
	uint64_t caps;
	uint64_t mode;
	struct fiscope_side tx;
	struct fiscope_side rx;
	struct fiscope_obj *av;
	struct fiscope_obj *srx;
};

/* A fabric address. Equal addresses share one peer. It lasts until peer_removed. */
struct fiscope_peer {
	uint32_t id; /* from 1 */
	uint32_t addr_format;
	fi_addr_t fi_addr; /* the first that it was seen under */
	size_t len; /* 0 if the provider would not tell the address */
	const void *address;
};

/* One call. The row of its code in ops.h says which members hold its arguments. */
struct fiscope_op {
	enum fiscope_op_code code;
	enum fiscope_op_code cause; /* on an inner object: the application's call, if any */
	struct fiscope_obj *obj;
	ssize_t ret;
	uint64_t id; /* transfers: joins the post to its completions; 0 if untracked */
	uint64_t start; /* fiscope_now() around the call; both are set if weight is */
	uint64_t end;
	uint32_t weight; /* how many calls this timed one stands for; 0 if not timed */
	uint32_t label; /* for a post callback to set; completions carry it */
	bool expects_completion; /* a transfer whose success will be written to a CQ */
	bool empty; /* a poll that found nothing */
	bool failed; /* ret is an error, -FI_EAGAIN included, and not an empty poll or -FI_EAVAIL */
	bool consumed; /* a post callback answered FISCOPE_CONSUMED */
	struct fiscope_slots *thread; /* the calling thread's; passed on when a thread ends */
	struct fiscope_slots *account; /* for perf alone, like the next */
	void *totals;
	const struct fiscope_peer *peer; /* NULL for any source, multicast and collectives */

	/* Set for every variant of a transfer, from its message or vector where it has one. */
	size_t len; /* bytes; also of a registration */
	fi_addr_t addr; /* FI_ADDR_UNSPEC if the call has none */
	uint64_t tag;
	uint64_t ignore;
	uint64_t data; /* remote CQ data; a counter's threshold, or what its read before returned */
	uint64_t flags; /* as passed; see fiscope_op_flags() */
	void *context;
	size_t count; /* of iov, ioc, elements, entries, addresses or argument bytes */
	const struct iovec *iov;
	const struct fi_ioc *ioc;
	union {
		const void *buf;
		void *rbuf;
		struct fi_cq_err_entry *cq_error;
		struct fi_eq_err_entry *eq_error;
		struct fid *target;
		struct fid **targets;
	};
	union {
		void *desc;
		void **descs;
	};
	uint64_t offset; /* RMA: the remote address */
	uint64_t key;
	enum fi_datatype datatype;
	enum fi_op reduction;
	union {
		const struct fi_msg *msg;
		const struct fi_msg_tagged *tagged_msg;
		const struct fi_msg_rma *rma_msg;
		const struct fi_msg_atomic *atomic_msg;
		const struct fi_msg_collective *collective_msg;
		const struct fi_mr_attr *mr_attr;
		struct fi_info *info;
		struct fi_av_attr *av_attr;
		struct fi_av_set_attr *av_set_attr;
		struct fi_cq_attr *cq_attr;
		struct fi_eq_attr *eq_attr;
		struct fi_cntr_attr *cntr_attr;
		struct fi_wait_attr *wait_attr;
		struct fi_poll_attr *poll_attr;
		struct fi_tx_attr *tx_attr;
		struct fi_rx_attr *rx_attr;
		struct fi_atomic_attr *atomic_attr;
		struct fi_collective_attr *collective_attr;
		const void *address;
		const void *condition;
		const char *name;
		uint32_t *event;
	};
	union {
		void *result;
		struct fi_ioc *resultv;
		fi_addr_t *addrs;
		void *arg;
		void **ops;
		struct fid **opened;
		struct fid_domain **opened_domain;
		struct fid_ep **opened_ep;
		struct fid_pep **opened_pep;
		struct fid_stx **opened_stx;
		struct fid_cq **opened_cq;
		struct fid_eq **opened_eq;
		struct fid_av **opened_av;
		struct fid_mr **opened_mr;
		struct fid_cntr **opened_cntr;
		struct fid_wait **opened_wait;
		struct fid_poll **opened_poll;
		struct fid_mc **opened_mc;
		struct fid_av_set **opened_av_set;
	};
	union {
		void *result_desc;
		void **result_descs;
		const char *service;
		const void *param;
	};
	union {
		size_t result_count;
		size_t service_count;
		uint64_t access;
		int timeout;
		int command;
		enum fi_collective_op collective;
	};
	union {
		const void *compare;
		const struct fi_ioc *comparev;
		fi_addr_t root;
		int number;
	};
	union {
		void *compare_desc;
		void **compare_descs;
	};
	size_t compare_count;
};

enum fiscope_match {
	FISCOPE_MATCH_EXACT,
	FISCOPE_MATCH_AMBIGUOUS, /* the oldest of several that share the context; never timed */
	FISCOPE_MATCH_NONE, /* deferred, untracked, or posted to complete silently */
	FISCOPE_MATCH_REMOTE, /* a peer's RMA; nothing was posted here */
	FISCOPE_MATCH_ABANDONED, /* no entry: the endpoint closed with the transfer pending */
};

/* A CQ entry as the application receives it, joined to the transfer that it ends. */
struct fiscope_completion {
	enum fiscope_match match;
	struct fiscope_op *read; /* the call that returned the entry, or the close */
	struct fi_cq_tagged_entry entry; /* zero where the CQ's format has no such field */
	fi_addr_t source; /* FI_ADDR_NOTAVAIL unless the call asked for it, and it is an address */
	int error; /* positive; the rest is in read->cq_error */
	bool last; /* false while a multi-receive buffer stays posted */

	/* The transfer; zero under FISCOPE_MATCH_NONE and FISCOPE_MATCH_REMOTE. */
	enum fiscope_op_code code;
	struct fiscope_obj *ep;
	uint64_t id;
	uint64_t posted; /* exact if weight is set, else up to a tick early */
	uint32_t weight; /* if set, the latency is read->end - posted */
	uint32_t label;
	size_t len;
	uint64_t tag;
	fi_addr_t addr;
	uint32_t peer_id;
	const void *buf; /* the buffer, if it is one piece and some hook wanted the call */
	void *totals; /* for perf alone */
	unsigned int flight_flags; /* enum fiscope_flight_flag */
};

enum fiscope_flight_flag {
	FISCOPE_FLIGHT_INNER = 1 << 0,
	FISCOPE_FLIGHT_SILENT = 1 << 1, /* no completion is expected */
	FISCOPE_FLIGHT_MULTI_RECV = 1 << 2,
	FISCOPE_FLIGHT_PROBE = 1 << 3, /* FI_PEEK or FI_DISCARD */
};

enum fiscope_event_kind {
	FISCOPE_EVENT_RULE,
	FISCOPE_EVENT_NOTE, /* a sentence for the report's findings */
	FISCOPE_EVENT_COUNTER, /* a hook's own running total, for the report */
	FISCOPE_EVENT_NAME, /* an endpoint's own address is known */
	FISCOPE_EVENT_CONNECTION, /* the application read a connection event from an EQ */
	FISCOPE_EVENT_CALL_LEFT, /* a thread was cancelled in a call, or jumped out; no done will come */
};

enum fiscope_rule_outcome {
	FISCOPE_RULE_INSTALLED,
	FISCOPE_RULE_CHANGED,
	FISCOPE_RULE_REMOVED,
	FISCOPE_RULE_REFUSED,
	FISCOPE_RULE_COUNTED, /* nothing but the totals changed */
};

struct fiscope_event {
	enum fiscope_event_kind kind;
	struct fiscope_obj *obj; /* the endpoint, for a name or connection; may be NULL */
	const char *name; /* of the rule, note or counter */
	const char *text; /* the rule as written, why it was refused, or the note */
	uint64_t value; /* the counter; FI_CONNREQ, FI_CONNECTED or FI_SHUTDOWN */
	const struct fiscope_peer *address;
	struct {
		enum fiscope_rule_outcome outcome;
		const char *backend;
		uint64_t elapsed_ns;
		bool alters; /* does more than count and label */
		/* Totals since the rule was installed or last changed. */
		uint64_t hits;
		uint64_t bytes;
		uint64_t unhonoured; /* hits on which an action could not be carried out */
	} rule;
	struct {
		struct fiscope_slots *thread; /* which the event comes on */
		enum fiscope_op_code blocking; /* the call, if it was one that blocks; else 0 */
		uint64_t obj_id; /* of that call's object, which may have closed */
	} call;
};

enum fiscope_verdict {
	FISCOPE_PASS,
	FISCOPE_CONSUMED, /* the hook has set op->ret; the call goes no further */
};

/* What a hook wants of one operation on one object. What no hook wants costs nothing. */
enum fiscope_want {
	/* post and done, for every call. */
	FISCOPE_WANT_CALLS = 1 << 0,
	/*
	 * post and done for the calls that leave the fast path anyway, and done for all that fail.
	 * Of a CQ's FISCOPE_OP_CQ_READ: also complete, for at least each entry that is no plain
	 * success. It makes the core track pending transfers, so a later, wider want is true at once.
	 */
	FISCOPE_WANT_SOME_CALLS = 1 << 1,
	/* posted, for every transfer that is accepted. Far cheaper than FISCOPE_WANT_CALLS. */
	FISCOPE_WANT_POSTED = 1 << 2,
	/* Of a CQ's FISCOPE_OP_CQ_READ: complete, for every entry, whichever call returned it. */
	FISCOPE_WANT_COMPLETIONS = 1 << 3,
};

/* A transfer that has been accepted. fiscope_peer_of(ep, addr) tells who it is with. */
struct fiscope_transfer {
	enum fiscope_op_code code;
	struct fiscope_obj *ep;
	struct fiscope_slots *thread;
	size_t len;
	fi_addr_t addr;
	uint64_t tag;
};

enum fiscope_activity {
	FISCOPE_AFTER_OTHER_CALL, /* in the application, as are the next four */
	FISCOPE_AFTER_EMPTY_POLL,
	FISCOPE_AFTER_PRODUCTIVE_POLL,
	FISCOPE_AFTER_TRANSFER,
	FISCOPE_AFTER_REFUSAL, /* of a transfer, with -FI_EAGAIN */
	FISCOPE_IN_CALL,
};

/* What an application thread was doing at a tick. */
struct fiscope_sample {
	struct fiscope_slots *thread;
	int tid;
	uint64_t time; /* of the tick */
	uint64_t interval; /* since the tick before */
	enum fiscope_activity activity;
	enum fiscope_op_code code; /* under FISCOPE_IN_CALL */
	uint32_t quiet_ticks; /* ticks in a row, before this one, since which it began no call */
};

enum fiscope_hook_flag {
	/* The hook also sees the objects that a stacked provider opens. */
	FISCOPE_HOOK_INNER = 1 << 1,
	/* Though it may miss calls, the hook sees every one that is timed. */
	FISCOPE_HOOK_TIMED = 1 << 2,
};

/* Every callback is optional. Calls that a callback makes to libfabric are not intercepted. */
struct fiscope_hook {
	uint32_t abi; /* FISCOPE_HOOK_ABI */
	const char *name;
	unsigned int flags;
	unsigned int slot; /* set by the core */

	/* At the process's first use of a fabric; may change the hook. Nonzero leaves it out. */
	int (*start)(void);
	void (*stop)(void); /* at exit */
	void (*forked)(void); /* in the child, whose thread and account slots are NULL again */
	/* On the core's thread, every FISCOPE_TICK_NS on average. */
	void (*tick)(uint64_t now);

	/* op opened the object; it is NULL for a fabric. Nonzero leaves the object unhooked. */
	int (*ini[FISCOPE_CLASS_LIMIT])(struct fiscope_obj *obj, const struct fiscope_op *op);
	void (*fini[FISCOPE_CLASS_LIMIT])(struct fiscope_obj *obj);

	enum fiscope_verdict (*post)(struct fiscope_op *op); /* before the provider */
	void (*done)(struct fiscope_op *op); /* as the call returns */
	void (*complete)(const struct fiscope_completion *completion);
	void (*event)(const struct fiscope_event *event);

	const void *reserved[4]; /* NULL */

	/*
	 * A mask of enum fiscope_want. Asked for each operation of an object after its ini, and
	 * again by fiscope_resubscribe(), with objects locked as in fiscope_each_obj().
	 * Without it, the hook gets every call and completion.
	 */
	unsigned int (*wants)(struct fiscope_obj *obj, enum fiscope_op_code code);
	void (*posted)(const struct fiscope_transfer *transfer);
	/* At each tick, on the core's thread, for each application thread. */
	void (*observe)(const struct fiscope_sample *sample);
	/*
	 * On that thread, once for the latest tick: as the call that it fell in returns, with op->end
	 * set, or else before the next call, with op->start set. A poll that was empty counts as over.
	 */
	void (*sample)(const struct fiscope_sample *sample, const struct fiscope_op *op);
	/* true: the last fabric has closed, and the hook's threads should end. false: one opened. */
	void (*idle)(bool idle);
	/* No address vector holds the peer any more, and nothing is pending with it. */
	void (*peer_removed)(const struct fiscope_peer *peer);
	const struct fiscope_store *store; /* for perf alone */
	/* May change what the provider answered to a call that is no transfer, before it is counted. */
	void (*amend)(struct fiscope_op *op);
};

#define FISCOPE_TICK_NS 10000000

/* Makes libNAME-fi.so a hook that FI_HOOK=NAME turns on. */
#define FISCOPE_HOOK(hook)                                 \
	FISCOPE_API struct fi_provider *fi_prov_ini(void); \
	struct fi_provider *fi_prov_ini(void)              \
	{                                                  \
		return fiscope_register(&(hook));          \
	}

struct fiscope_job {
	const char *id; /* "" outside a launcher */
	const char *host;
	int rank; /* -1 if unknown, like the next two */
	int size;
	int local_rank;
};

FISCOPE_API struct fi_provider *fiscope_register(struct fiscope_hook *hook);

/*
 * Does what an open fabric does: starts the hooks that have registered, and keeps the ticks coming.
 * It needs no libfabric, and more hooks may register afterwards. Returns whether any hook runs;
 * only then must fiscope_release() follow.
 */
FISCOPE_API bool fiscope_hold(void);
FISCOPE_API void fiscope_release(void);

/* What a thread's own calls asked of libfabric, but not a stacked provider's calls beneath them. */
struct fiscope_usage {
	uint64_t transfers; /* accepted sends, RMA, atomics and collectives; no receives */
	uint64_t bytes; /* their lengths as posted, those of reads included */
	uint64_t refusals; /* posts of any transfer, receives too, that returned -FI_EAGAIN */
	uint64_t registrations; /* of memory, that succeeded */
};

/*
 * Where the calling thread keeps the pointer to the usage that the core adds to. The address is
 * valid until the thread's destructors run. The pointer must never be NULL, and only that thread
 * may change it. It leads to a dummy at first, and again in a forked child.
 */
FISCOPE_API struct fiscope_usage **fiscope_thread_usage(void);

/* Calls the provider with op's arguments, which a hook may have changed in a copy. */
FISCOPE_API ssize_t fiscope_forward(const struct fiscope_op *op);
/* Hands the event to every hook. */
FISCOPE_API void fiscope_emit(const struct fiscope_event *event);
/* Prints "fiscope: text" on stderr and emits it as a note, once for each name. */
FISCOPE_API void fiscope_warn(const char *name, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/*
 * Asks the hooks again what they want of an object, or of all if it is NULL. If some hook has
 * wanted FISCOPE_WANT_SOME_CALLS, it also waits for other threads' calls that would be missed.
 */
FISCOPE_API void fiscope_resubscribe(struct fiscope_obj *obj);
/* Times one call in n at random; 0, as for polls always, times all while that is cheap. */
FISCOPE_API void fiscope_set_sampling(uint32_t n);
/* Starts a thread of the hook's own: it takes no signals, and its calls are not intercepted. */
FISCOPE_API int fiscope_spawn(const char *name, void (*run)(void *arg), void *arg);

/* The state of a hooked object, or NULL. */
FISCOPE_API struct fiscope_obj *fiscope_obj_of(const struct fid *fid);
/* Visits open objects, parents first. None opens or closes meanwhile. */
FISCOPE_API void fiscope_each_obj(void (*visit)(struct fiscope_obj *obj, void *arg), void *arg);
/* Who addr is to this endpoint, or NULL. Call it from post or done. */
FISCOPE_API const struct fiscope_peer *fiscope_peer_of(struct fiscope_obj *ep, fi_addr_t addr);

/* Nanoseconds on a steady clock of this process's own. */
FISCOPE_API uint64_t fiscope_now(void);
/* Nanoseconds since 1970 at a recent fiscope_now(). */
FISCOPE_API uint64_t fiscope_wall_time(uint64_t now);
FISCOPE_API const char *fiscope_clock_name(void);

FISCOPE_API const struct fiscope_job *fiscope_job(void);
/* The job directory's absolute path, made on first use; NULL, with a warning, if unusable. */
FISCOPE_API const char *fiscope_job_dir(void);
/* From start: lets the job's other processes find this one's rank from its addresses. */
FISCOPE_API void fiscope_share_rank(void);
/*
 * The peer's rank, or -1. The first call for an address looks in the job directory, and so may a
 * few more while it stays unknown; the rest take no lock and make no system call.
 */
FISCOPE_API int fiscope_peer_rank(const struct fiscope_peer *peer);

/* When the call returned. The chain shares one reading of the clock. */
static inline uint64_t fiscope_op_end(struct fiscope_op *op)
{
	if (!op->end)
		op->end = fiscope_now();
	return op->end;
}

/* The flags that a transfer runs with: its own, or else its endpoint's defaults. */
static inline uint64_t fiscope_op_flags(const struct fiscope_op *op)
{
	unsigned int traits = fiscope_op_traits(op->code);

	if (traits & FISCOPE_FLAGS)
		return op->flags;
	return traits & FISCOPE_RECV ? op->obj->rx.op_flags : op->obj->tx.op_flags;
}

#ifdef __cplusplus
}
#endif

#endif

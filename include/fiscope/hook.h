/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef FISCOPE_HOOK_H
#define FISCOPE_HOOK_H

/*
 * This is the plug-in interface; see fiscope_hook(3). Structures and enumerations only grow at the
 * end.
 *
 * The core is libfiscope.so, which intercepts libfabric's calls and runs the hooks. A transfer is a
 * send, receive, RMA, atomic or collective. An inner object is one that a stacked provider, such as
 * rxm, opened on the provider beneath it. A tick is a wake-up of the core's ticker thread, about
 * every FISCOPE_TICK_NS. On the core's fast path a call is only counted and tracked, and no post or
 * done callback runs. perf is fiscope's own profiling hook.
 */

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

/* Each hook has one private pointer here, its slot: data[hook.slot], which is NULL at first. */
struct fiscope_slots {
	void *data[FISCOPE_MAX_HOOKS];
};

/* This describes one direction of an endpoint. */
struct fiscope_side {
	/* This is NULL if no CQ is bound, and on a shared receive context. */
	struct fiscope_obj *cq;
	uint64_t op_flags;
	bool selective; /* The CQ was bound with FI_SELECTIVE_COMPLETION. */
};

/* This describes an object that the application opened. Hooks write only to their own slot. */
struct fiscope_obj {
	struct fid *fid; /* This is the provider's own object. */
	struct fiscope_obj *parent;
	uint64_t id; /* Ids count from 1, and are never reused in a process. */
	enum fiscope_class fclass;
	bool inner; /* A provider that is stacked on another opened the object. */
	struct fiscope_slots slots;
	const struct fi_provider *hooked; /* Pass this to fi_log(). */
	/* On a domain and its children this is the full name, as in "verbs;ofi_rxm". */
	const char *provider;
	const char *domain; /* The name is "" for an object that belongs to no domain. */
	uint32_t addr_format;
	enum fi_cq_format cq_format; /* A CQ's format is never FI_CQ_FORMAT_UNSPEC. */
	size_t len; /* This is the length of a memory region. */
	/* The rest describe endpoints of every kind. */
	enum fi_ep_type ep_type;
	uint64_t caps;
	uint64_t mode;
	struct fiscope_side tx;
	struct fiscope_side rx;
	struct fiscope_obj *av;
	struct fiscope_obj *srx;
};

/*
 * A peer is a fabric address, and equal addresses share one. It is valid until the peer_removed
 * callback.
 */
struct fiscope_peer {
	uint32_t id; /* Ids count from 1. */
	uint32_t addr_format;
	fi_addr_t fi_addr; /* The peer was first seen under this fi_addr_t. */
	size_t len; /* The length is 0 if the provider would not tell the address. */
	const void *address;
};

/* This describes one call. The row of its code in ops.h says which members hold its arguments. */
struct fiscope_op {
	enum fiscope_op_code code;
	enum fiscope_op_code cause; /* On an inner object this is the application's call, if any. */
	struct fiscope_obj *obj;
	ssize_t ret;
	uint64_t id; /* The id joins a transfer to its completions, and is 0 if it is untracked. */
	uint64_t start; /* start and end are fiscope_now() around the call, if weight is set. */
	uint64_t end;
	/* Only some calls are timed. One that is represents this many; the others have 0. */
	uint32_t weight;
	uint32_t label; /* A post callback may set the label, which completions carry. */
	bool expects_completion; /* The transfer's success will be written to a CQ. */
	bool empty; /* The call is a poll that found nothing. */
	bool failed; /* ret is an error or -FI_EAGAIN, but not an empty poll or -FI_EAVAIL. */
	bool consumed; /* A post callback answered FISCOPE_CONSUMED. */
	/* These are the calling thread's slots. Once it ends, a new thread inherits them. */
	struct fiscope_slots *thread;
	/* account and totals hold perf's counters; other hooks must ignore them. */
	struct fiscope_slots *account;
	void *totals;
	/* This is NULL for any source, multicast and collectives. */
	const struct fiscope_peer *peer;

	/*
	 * These are set for every variant of a transfer, from its message or vector where it has
	 * one.
	 */
	size_t len; /* The length is in bytes, and a registration has one too. */
	fi_addr_t addr; /* The address is FI_ADDR_UNSPEC if the call has none. */
	uint64_t tag;
	uint64_t ignore;
	uint64_t data; /* This is remote CQ data, a counter's threshold, or its previous value. */
	uint64_t flags; /* The flags are as passed; see fiscope_op_flags(). */
	void *context;
	size_t count; /* This counts iov, ioc, elements, entries, addresses or argument bytes. */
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
	uint64_t offset; /* This is an RMA's remote address. */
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
	/* Several pending transfers share the context. The oldest is matched, and not timed. */
	FISCOPE_MATCH_AMBIGUOUS,
	/* The transfer was deferred, untracked, or posted to write no completion. */
	FISCOPE_MATCH_NONE,
	FISCOPE_MATCH_REMOTE, /* The entry reports a peer's RMA, so nothing was posted here. */
	/* There is no entry: the endpoint closed with the transfer pending. */
	FISCOPE_MATCH_ABANDONED,
};

/* This joins a CQ entry, as the application receives it, to the transfer that it ends. */
struct fiscope_completion {
	enum fiscope_match match;
	struct fiscope_op *read; /* This is the call that returned the entry, or the close. */
	struct fi_cq_tagged_entry entry; /* Fields that the CQ's format lacks are zero. */
	/* This is FI_ADDR_NOTAVAIL unless the call asked for it and got an address. */
	fi_addr_t source;
	int error; /* The error is positive, and read->cq_error has its details. */
	bool last; /* This is false while a multi-receive buffer stays posted. */

	/* The rest describe the transfer, and are zero under FISCOPE_MATCH_NONE and _REMOTE. */
	enum fiscope_op_code code;
	struct fiscope_obj *ep;
	uint64_t id;
	uint64_t posted; /* The time is exact if weight is set, and else up to a tick early. */
	/* If weight is nonzero, the transfer was timed and its latency is read->end - posted. */
	uint32_t weight;
	uint32_t label;
	size_t len;
	uint64_t tag;
	fi_addr_t addr;
	uint32_t peer_id;
	const void *buf; /* This is set if the buffer is one piece and some hook wanted the call. */
	void *totals; /* This is for perf alone. */
	unsigned int flight_flags; /* This is a mask of enum fiscope_flight_flag. */
};

enum fiscope_flight_flag {
	FISCOPE_FLIGHT_INNER = 1 << 0,
	FISCOPE_FLIGHT_SILENT = 1 << 1, /* No completion is expected. */
	FISCOPE_FLIGHT_MULTI_RECV = 1 << 2,
	FISCOPE_FLIGHT_PROBE = 1 << 3, /* The receive has FI_PEEK or FI_DISCARD. */
};

enum fiscope_event_kind {
	FISCOPE_EVENT_RULE,
	FISCOPE_EVENT_NOTE, /* The text is a sentence for the report's findings. */
	FISCOPE_EVENT_COUNTER, /* The value is a hook's own running total, for the report. */
	FISCOPE_EVENT_NAME, /* An endpoint's own address has become known. */
	FISCOPE_EVENT_CONNECTION, /* The application read a connection event from an EQ. */
	/* A thread was cancelled in a call, or left it by longjmp(). No done callback follows. */
	FISCOPE_EVENT_CALL_LEFT,
};

enum fiscope_rule_outcome {
	FISCOPE_RULE_INSTALLED,
	FISCOPE_RULE_CHANGED,
	FISCOPE_RULE_REMOVED,
	FISCOPE_RULE_REFUSED,
	FISCOPE_RULE_COUNTED, /* Nothing but the totals changed. */
};

struct fiscope_event {
	enum fiscope_event_kind kind;
	struct fiscope_obj *obj; /* This is the endpoint of a name or a connection, or NULL. */
	const char *name; /* This names the rule, note or counter. */
	const char *text; /* This is the rule as written, why it was refused, or the note. */
	uint64_t value; /* This is the counter, or FI_CONNREQ, FI_CONNECTED or FI_SHUTDOWN. */
	const struct fiscope_peer *address;
	struct {
		enum fiscope_rule_outcome outcome;
		const char *backend;
		uint64_t elapsed_ns;
		bool alters; /* The rule does more than count and label. */
		/* The totals run from when the rule was installed or last changed. */
		uint64_t hits;
		uint64_t bytes;
		uint64_t unhonoured; /* On this many hits an action could not be carried out. */
	} rule;
	struct {
		struct fiscope_slots *thread; /* The event comes on this thread. */
		/* This is the call's code if it is a blocking call, and else 0. */
		enum fiscope_op_code blocking;
		uint64_t obj_id; /* The call was on this object, which may have closed. */
	} call;
};

enum fiscope_verdict {
	FISCOPE_PASS,
	FISCOPE_CONSUMED, /* The hook has set op->ret, and the call goes no further. */
};

/* A hook says what it wants of each operation on each object. What no hook wants costs nothing. */
enum fiscope_want {
	/* The hook gets post and done for every call. */
	FISCOPE_WANT_CALLS = 1 << 0,
	/*
	 * The hook gets post and done for the calls that leave the fast path for another reason,
	 * such as being timed, and done for all that fail. If it wants this of a CQ's
	 * FISCOPE_OP_CQ_READ, it also gets complete for at least each entry that is not a plain
	 * success. The core then tracks pending transfers, so a hook that later wants more sees
	 * their completions matched.
	 */
	FISCOPE_WANT_SOME_CALLS = 1 << 1,
	/* The posted callback runs for each accepted transfer. It costs far less than post. */
	FISCOPE_WANT_POSTED = 1 << 2,
	/* On a CQ's FISCOPE_OP_CQ_READ, the hook gets complete for every entry of any read call. */
	FISCOPE_WANT_COMPLETIONS = 1 << 3,
};

/* This describes an accepted transfer. fiscope_peer_of(ep, addr) returns its peer. */
struct fiscope_transfer {
	enum fiscope_op_code code;
	struct fiscope_obj *ep;
	struct fiscope_slots *thread;
	size_t len;
	fi_addr_t addr;
	uint64_t tag;
};

enum fiscope_activity {
	/* In all but FISCOPE_IN_CALL, the thread is in the application. */
	FISCOPE_AFTER_OTHER_CALL,
	FISCOPE_AFTER_EMPTY_POLL,
	FISCOPE_AFTER_PRODUCTIVE_POLL,
	FISCOPE_AFTER_TRANSFER,
	FISCOPE_AFTER_REFUSAL, /* A transfer returned -FI_EAGAIN. */
	FISCOPE_IN_CALL,
};

/* A sample says what an application thread was doing at a tick. */
struct fiscope_sample {
	struct fiscope_slots *thread;
	int tid;
	uint64_t time; /* This is the time of the tick. */
	uint64_t interval; /* This is the time since the previous tick. */
	enum fiscope_activity activity;
	enum fiscope_op_code code; /* The code is set under FISCOPE_IN_CALL. */
	uint32_t quiet_ticks; /* The thread began no call in this many ticks before. */
};

enum fiscope_hook_flag {
	/* The hook also sees the objects that a stacked provider opens. */
	FISCOPE_HOOK_INNER = 1 << 1,
	/* Even if it wants only some calls, the hook gets post and done for every timed one. */
	FISCOPE_HOOK_TIMED = 1 << 2,
};

/* Every callback is optional. Calls that a callback makes to libfabric are not intercepted. */
struct fiscope_hook {
	uint32_t abi; /* Set this to FISCOPE_HOOK_ABI. */
	const char *name;
	unsigned int flags;
	unsigned int slot; /* The core sets this. */

	/*
	 * Runs at the first use of a fabric, and may change the hook. A nonzero result disables the
	 * hook.
	 */
	int (*start)(void);
	void (*stop)(void); /* Runs at exit. */
	/* Runs in a forked child, where the slots at op->thread and op->account are NULL again. */
	void (*forked)(void);
	/* Runs on the ticker thread, every FISCOPE_TICK_NS on average. */
	void (*tick)(uint64_t now);

	/*
	 * op opened the object, and is NULL for a fabric. A nonzero result leaves the object
	 * unhooked.
	 */
	int (*ini[FISCOPE_CLASS_LIMIT])(struct fiscope_obj *obj, const struct fiscope_op *op);
	void (*fini[FISCOPE_CLASS_LIMIT])(struct fiscope_obj *obj);

	enum fiscope_verdict (*post)(struct fiscope_op *op); /* Runs before the provider's call. */
	void (*done)(struct fiscope_op *op); /* Runs as the call returns. */
	void (*complete)(const struct fiscope_completion *completion);
	void (*event)(const struct fiscope_event *event);

	const void *reserved[4]; /* These must be NULL. */

	/*
	 * Returns a mask of enum fiscope_want. It is asked for each operation of an object after
	 * its ini, and again by fiscope_resubscribe(), with objects locked as in
	 * fiscope_each_obj(). Without it, the hook gets every call and completion.
	 */
	unsigned int (*wants)(struct fiscope_obj *obj, enum fiscope_op_code code);
	void (*posted)(const struct fiscope_transfer *transfer);
	/* Runs at each tick, on the ticker thread, for each application thread. */
	void (*observe)(const struct fiscope_sample *sample);
	/*
	 * Runs on the application thread, once for the latest tick: as the call that the tick fell
	 * in returns, with op->end set, or else before the next call, with op->start set. An empty
	 * poll counts as having returned already.
	 */
	void (*sample)(const struct fiscope_sample *sample, const struct fiscope_op *op);
	/*
	 * idle is true when the last fabric closes, and the hook's threads should end; false when
	 * one opens.
	 */
	void (*idle)(bool idle);
	/* No address vector holds the peer any more, and nothing is pending with it. */
	void (*peer_removed)(const struct fiscope_peer *peer);
	const struct fiscope_store *store; /* This is for perf alone. */
	/* May change the provider's result, before it is counted, of a call that is not a transfer. */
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
	const char *id; /* The id is "" outside a launcher. */
	const char *host;
	int rank; /* Each of these three is -1 if unknown. */
	int size;
	int local_rank;
};

FISCOPE_API struct fi_provider *fiscope_register(struct fiscope_hook *hook);

/*
 * Does for the hooks what opening a fabric does: starts the hooks that have registered, and keeps
 * the ticks coming. It needs no libfabric, and more hooks may register afterwards. Returns whether
 * any hook runs; only then must fiscope_release() follow.
 */
FISCOPE_API bool fiscope_hold(void);
FISCOPE_API void fiscope_release(void);

/* Usage counts a thread's own calls of libfabric, but not a stacked provider's calls beneath them. */
struct fiscope_usage {
	/* This counts accepted sends, RMA, atomics and collectives, but no receives. */
	uint64_t transfers;
	uint64_t bytes; /* This sums their lengths as posted, those of reads included. */
	uint64_t refusals; /* This counts the posts, receives too, that returned -FI_EAGAIN. */
	uint64_t registrations; /* This counts the memory registrations that succeeded. */
};

/*
 * Returns where the calling thread keeps the pointer to the usage that the core adds to. The
 * address is valid until the thread's destructors run. The pointer must never be NULL, and only
 * that thread may change it. It points to a dummy at first, and again in a forked child.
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
/*
 * Times one call in n, at random. If n is 0, and always for polls, every call is timed until a
 * budget runs out, and then ever fewer until the next tick.
 */
FISCOPE_API void fiscope_set_sampling(uint32_t n);
/* Starts a thread of the hook's own: it takes no signals, and its calls are not intercepted. */
FISCOPE_API int fiscope_spawn(const char *name, void (*run)(void *arg), void *arg);

/* Returns the state of a hooked object, or NULL. */
FISCOPE_API struct fiscope_obj *fiscope_obj_of(const struct fid *fid);
/* Visits open objects, parents first. None opens or closes meanwhile. */
FISCOPE_API void fiscope_each_obj(void (*visit)(struct fiscope_obj *obj, void *arg), void *arg);
/* Returns the peer that addr names for this endpoint, or NULL. Call it from post or done. */
FISCOPE_API const struct fiscope_peer *fiscope_peer_of(struct fiscope_obj *ep, fi_addr_t addr);

/* Returns nanoseconds on a steady clock of this process's own. */
FISCOPE_API uint64_t fiscope_now(void);
/* Converts a recent fiscope_now() to nanoseconds since 1970. */
FISCOPE_API uint64_t fiscope_wall_time(uint64_t now);
FISCOPE_API const char *fiscope_clock_name(void);

FISCOPE_API const struct fiscope_job *fiscope_job(void);
/* Returns the job directory's absolute path, making it on first use; or NULL, with a warning. */
FISCOPE_API const char *fiscope_job_dir(void);
/* Lets the job's other processes find this one's rank from its addresses. Call it from start. */
FISCOPE_API void fiscope_share_rank(void);
/*
 * Returns the peer's rank, or -1. The first call for an address looks in the job directory, and so
 * may a few more while it stays unknown. The rest take no lock and make no system call.
 */
FISCOPE_API int fiscope_peer_rank(const struct fiscope_peer *peer);

/* Returns the time at which the call returned. All hooks share one reading of the clock. */
static inline uint64_t fiscope_op_end(struct fiscope_op *op)
{
	if (!op->end)
		op->end = fiscope_now();
	return op->end;
}

/* Returns the flags that a transfer runs with: its own, or else its endpoint's defaults. */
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

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/transfer_entries.h"

#include "prov/core/fast_post.h"
#include "prov/core/shape.h"

ALWAYS_INLINE struct endpoint *endpoint_of(struct fid_ep *self)
{
	return (struct endpoint *)obj_of(&self->fid);
}

/*
 * The full path tells the hooks itself. A thread that is still in a call has made a nested one,
 * which is not the application's.
 */
ALWAYS_INLINE ssize_t tell_posted(ssize_t ret, enum fiscope_op_code code,
				  struct fiscope_transfer *transfer, uint64_t in_full_before)
{
	struct thread *thread = this_thread;

	if (unlikely(ret < 0 || thread->transfers_in_full != in_full_before) ||
	    (unlikely(thread_is_in_call(thread)) && thread_is_in_call(thread = thread_arrive())))
		return ret;
	transfer->thread = &thread->slots;
	thread_set_state(thread, state_in_call(code, THREAD_ON_FULL_PATH));
	PEEK(endpoint_from(transfer->ep)->watches[code].posted)(transfer);
	thread_set_state(thread, FISCOPE_AFTER_TRANSFER);
	return ret;
}

#define PARAMETERS(...) struct fid_ep *self EACH(AS_PARAMETER, __VA_ARGS__)
#define ARGUMENTS(...) self EACH(AS_ARGUMENT, __VA_ARGS__)
#define PROVIDER(table, slot) ORIGINAL(obj_of(&self->fid), table)->slot
#define AS_SLOT(table, slot, function) ((__typeof__(((table_##table *)0)->slot))(function))

/* Outside full_, the compiler keeps only the few members that are read. */
#define DESCRIBE(shape, ...)       \
	EACH(INTO_OP, __VA_ARGS__) \
	shape_##shape(&op)

/*
 * Left alone, GCC copies the arguments to other registers and back, which adds a sixth to the fast
 * path. These make those in registers seem much used, and have those on the stack read anew.
 */
#if FOLDED_ACCESS
#define USE_IN_PLACE(a, b, c, d) __asm__ volatile("" : : "D"(a), "S"(b), "d"(c), "c"(d))
#define LEAVE_IN_REGISTERS(a, b, c, d, ...) \
	do {                                \
		USE_IN_PLACE(a, b, c, d);   \
		USE_IN_PLACE(a, b, c, d);   \
		USE_IN_PLACE(a, b, c, d);   \
		USE_IN_PLACE(a, b, c, d);   \
		USE_IN_PLACE(a, b, c, d);   \
	} while (0)
#define READ_ANEW(argument)                    \
	__asm__ volatile("" : "+m"(argument)); \
	op.argument = argument;
#define LEAVE_ON_STACK(...) EACH_AFTER_FIFTH(READ_ANEW, __VA_ARGS__)
#else
#define LEAVE_IN_REGISTERS(...) (void)0
#define LEAVE_ON_STACK(...)
#endif

#define DEFINE_TRANSFER(id, name, table, slot, traits, shape, ...)                                 \
	NOINLINE ssize_t full_##id(PARAMETERS(__VA_ARGS__))                                        \
	{                                                                                          \
		struct fiscope_op op;                                                              \
                                                                                                   \
		op_init(&op, FISCOPE_OP_##id);                                                     \
		DESCRIBE(shape, __VA_ARGS__);                                                      \
		return transfer_in_full(endpoint_of(self), &op, traits);                           \
	}                                                                                          \
                                                                                                   \
	static NOINLINE ssize_t searching_##id(PARAMETERS(__VA_ARGS__))                            \
	{                                                                                          \
		struct fiscope_op op = { .code = FISCOPE_OP_##id, .addr = FI_ADDR_UNSPEC };        \
		struct tracked tracked;                                                            \
		struct post post;                                                                  \
		ssize_t ret;                                                                       \
                                                                                                   \
		DESCRIBE(shape, __VA_ARGS__);                                                      \
		post = post_of(&op);                                                               \
		tracked = ((traits)&FISCOPE_RECV ? fast_receive_with_searches :                    \
						   fast_transmit_with_searches)(endpoint_of(self), \
										op.code, &post);   \
		if (!tracked.transfer)                                                             \
			return full_##id(ARGUMENTS(__VA_ARGS__));                                  \
		ret = PROVIDER(table, slot)(ARGUMENTS(__VA_ARGS__));                               \
		return tracked.weight ? fast_post_end_timed(ret, tracked) :                        \
					fast_post_end(this_thread, ret, tracked.transfer);         \
	}                                                                                          \
                                                                                                   \
	NOINLINE ssize_t fast_##id(PARAMETERS(__VA_ARGS__))                                        \
	{                                                                                          \
		struct fiscope_op op = { .code = FISCOPE_OP_##id, .addr = FI_ADDR_UNSPEC };        \
		struct fast_post fast = { .thread = this_thread };                                 \
                                                                                                   \
		if (unlikely(thread_is_in_call(fast.thread)))                                      \
			return full_##id(ARGUMENTS(__VA_ARGS__));                                  \
		DESCRIBE(shape, __VA_ARGS__);                                                      \
		if (!fast_post_begin(&fast, endpoint_of(self), op.code, traits, post_of(&op)))     \
			goto search;                                                               \
		LEAVE_ON_STACK(__VA_ARGS__);                                                       \
		if (!fast_post_find_room(&fast, traits, post_of(&op)))                             \
			goto search;                                                               \
		LEAVE_ON_STACK(__VA_ARGS__);                                                       \
		fast_post_save(&fast, traits, post_of(&op));                                       \
		LEAVE_ON_STACK(__VA_ARGS__);                                                       \
		fast_post_publish(&fast, traits, post_of(&op), (traits)&FISCOPE_INJECT);           \
		LEAVE_IN_REGISTERS(self, __VA_ARGS__, 0, 0);                                       \
		return fast_post_end(                                                              \
			fast.thread,                                                               \
			AS_SLOT(table, slot, fast.kind->provider)(ARGUMENTS(__VA_ARGS__)),         \
			fast.transfer);                                                            \
	search:                                                                                    \
		LEAVE_ON_STACK(__VA_ARGS__);                                                       \
		return searching_##id(ARGUMENTS(__VA_ARGS__));                                     \
	}                                                                                          \
                                                                                                   \
	ssize_t watched_##id(PARAMETERS(__VA_ARGS__))                                              \
	{                                                                                          \
		struct fiscope_op op = { .code = FISCOPE_OP_##id, .addr = FI_ADDR_UNSPEC };        \
		struct endpoint *ep = endpoint_of(self);                                           \
		uint64_t in_full_before = this_thread->transfers_in_full;                          \
		struct fiscope_transfer transfer;                                                  \
                                                                                                   \
		DESCRIBE(shape, __VA_ARGS__);                                                      \
		transfer_summarize(&transfer, ep, &op);                                            \
		return tell_posted(AS_SLOT(table, slot, PEEK(ep->watches[FISCOPE_OP_##id].path))(  \
					   ARGUMENTS(__VA_ARGS__)),                                \
				   FISCOPE_OP_##id, &transfer, in_full_before);                    \
	}

FISCOPE_TRANSFERS(DEFINE_TRANSFER)

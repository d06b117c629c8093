/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/perf/stack_bounds.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

struct mapping {
	uintptr_t below; /* The previous mapping ends here. */
	uintptr_t start;
	uintptr_t end;
};

/*
 * Each line of /proc/self/maps begins with "START-END ". Returns zeroes if no mapping holds the
 * address.
 */
static struct mapping find_mapping(int maps, uintptr_t address)
{
	enum { START, END, REST } field = START;
	struct mapping line = { 0 };
	char text[1024];

	for (ssize_t len; (len = read(maps, text, sizeof(text))) > 0;) {
		for (const char *c = text; c < text + len; c++) {
			uintptr_t *number = field == START ? &line.start : &line.end;

			if (*c == '\n' && address >= line.start && address < line.end)
				return line;
			if (*c == '\n') {
				line = (struct mapping){ .below = line.end };
				field = START;
			} else if (field != REST && (*c == '-' || *c == ' ')) {
				field++;
			} else if (field != REST) {
				*number = *number * 16 +
					  (uintptr_t)(*c <= '9' ? *c - '0' : *c - 'a' + 10);
			}
		}
	}
	return (struct mapping){ 0 };
}

/* AT_RANDOM points into the main thread's stack, and a pthread_t into another thread's. */
struct stack_bounds stack_bounds_find(void)
{
	bool is_first = syscall(SYS_gettid) == getpid();
	uintptr_t top = is_first ? getauxval(AT_RANDOM) : (uintptr_t)pthread_self();
	int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
	struct mapping stack;
	struct rlimit limit;

	if (maps < 0)
		return (struct stack_bounds){ 0 };
	stack = find_mapping(maps, top);
	close(maps);
	if (!stack.end)
		return (struct stack_bounds){ 0 };
	/* The heap, with any coroutines' stacks, grows into the gap below an unlimited stack. */
	if (is_first && !getrlimit(RLIMIT_STACK, &limit))
		stack.start = stack.end -
			      min_u64(limit.rlim_cur,
				      stack.end - stack.start + (stack.start - stack.below) / 2);
	return (struct stack_bounds){ stack.start, elapsed(stack.start, top) };
}

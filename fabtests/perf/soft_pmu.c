/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Preloaded where there may be no PMU: answers for a hardware event with the task's clock. */

#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((visibility("default"))) long syscall(long number, ...)
{
	long (*next)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	struct perf_event_attr attr;
	long args[6];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		args[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open && getenv("SOFT_PMU_ABSENT")) {
		errno = ENOENT;
		return -1;
	}
	if (number == SYS_perf_event_open) {
		attr = *(const struct perf_event_attr *)args[0];
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_TASK_CLOCK;
		args[0] = (long)&attr;
	}
	return next(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

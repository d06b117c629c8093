/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/text/units.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "src/base/base.h"

/* Formats three significant figures with integers, since the locale may have a decimal comma. */
static struct formatted scaled(uint64_t value, uint64_t step, const char *const *units)
{
	uint64_t unit = 1, hundredths;
	struct formatted result;

	for (; units[1] && value / unit >= step; units++)
		unit *= step;
	hundredths = (uint64_t)((double)value / (double)unit * 100 + 0.5);
	if (value % unit == 0 || hundredths >= 9995)
		snprintf(result.text, sizeof(result.text), "%" PRIu64 " %s",
			 (hundredths + 50) / 100, *units);
	else if (hundredths >= 1000)
		snprintf(result.text, sizeof(result.text), "%" PRIu64 ".%" PRIu64 " %s",
			 (hundredths + 5) / 100, (hundredths + 5) / 10 % 10, *units);
	else
		snprintf(result.text, sizeof(result.text), "%" PRIu64 ".%02" PRIu64 " %s",
			 hundredths / 100, hundredths % 100, *units);
	return result;
}

struct formatted format_ns(uint64_t ns)
{
	return scaled(ns, 1000, (const char *const[]){ "ns", "us", "ms", "s", NULL });
}

struct formatted format_bytes(uint64_t bytes)
{
	return scaled(bytes, 1024,
		      (const char *const[]){ "B", "KiB", "MiB", "GiB", "TiB", "PiB", NULL });
}

struct formatted format_count(uint64_t count)
{
	char digits[24];
	int len = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	struct formatted result = { "" };
	char *to = result.text;

	for (int i = 0; i < len; i++) {
		if (i && (len - i) % 3 == 0)
			*to++ = ',';
		*to++ = digits[i];
	}
	return result;
}

/* sigabbrev_np() is too new for the C library of many clusters. */
struct formatted format_signal(int number)
{
#define NAMED(signal) [signal] = #signal
	static const char *const names[NSIG] = {
		NAMED(SIGHUP),	NAMED(SIGINT),	NAMED(SIGQUIT), NAMED(SIGILL),	NAMED(SIGTRAP),
		NAMED(SIGABRT), NAMED(SIGBUS),	NAMED(SIGFPE),	NAMED(SIGKILL), NAMED(SIGUSR1),
		NAMED(SIGSEGV), NAMED(SIGUSR2), NAMED(SIGPIPE), NAMED(SIGALRM), NAMED(SIGTERM),
		NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGSYS),
	};
#undef NAMED
	struct formatted result;

	if (number > 0 && number < NSIG && names[number])
		snprintf(result.text, sizeof(result.text), "%s", names[number]);
	else
		snprintf(result.text, sizeof(result.text), "signal %d", number);
	return result;
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_TEXT_UNITS_H
#define SRC_TEXT_UNITS_H

/* Formats quantities as text, the same in every locale. */

#include <stdint.h>

/* The struct is returned by value, so that .text can be an argument of printf(). */
struct formatted {
	char text[32];
};

struct formatted format_ns(uint64_t ns); /* An example is "1.25 us". */
struct formatted format_bytes(uint64_t bytes); /* An example is "64 KiB". */
struct formatted format_count(uint64_t count); /* An example is "1,024". */
/* Returns a name such as "SIGTERM", or else "signal 40". */
struct formatted format_signal(int number);

#endif

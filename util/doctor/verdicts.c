/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/doctor/verdicts.h"

#include <stdarg.h>
#include <stdio.h>

#include "src/text/text.h"

#define VERDICT_WIDTH 6
#define TOPIC_WIDTH 15

static enum verdict worst;

PRINTF(3, 0)
static void print_line(const char *verdict, const char *topic, const char *format, va_list args)
{
	char text[2048];

	vsnprintf(text, sizeof(text), format, args);
	text_make_printable(text);
	printf("%-*s%-*s%s\n", VERDICT_WIDTH, verdict, TOPIC_WIDTH, topic, text);
	fflush(stdout);
}

void doctor_report(enum verdict verdict, const char *topic, const char *format, ...)
{
	static const char *const names[] = { "ok", "note", "WARN", "FAIL" };
	va_list args;

	va_start(args, format);
	print_line(names[verdict], topic, format, args);
	va_end(args);
	worst = verdict > worst ? verdict : worst;
}

void doctor_fix(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line("", "  fix:", format, args);
	va_end(args);
}

enum verdict doctor_worst(void)
{
	return worst;
}

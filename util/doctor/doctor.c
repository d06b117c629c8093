/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/doctor/doctor.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"
#include "util/system/helper.h"

#define VERDICT_WIDTH 6
#define TOPIC_WIDTH 15

static const char usage[] =
	"Usage: fiscope doctor [--selftest DEVICE]\n\n"
	"Checks that this machine can run jobs under fiscope, and gives a fix for\n"
	"each problem. Exits 1 if no job could be measured.\n\n"
	"  --selftest DEVICE  instead, try a rule and a capture on this RDMA device\n";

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

void doctor_find(enum verdict verdict, const char *topic, const char *format, ...)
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

void doctor_list(char **list, const char *word)
{
	char *before = *list;

	if (text_list_find(before, ' ', word) >= 0)
		return;
	*list = before ? must_format("%s %s", before, word) : must_format("%s", word);
	free(before);
}

static int run_selftest(char *device)
{
	char name[] = "selftest";
	char *problem = helper_exec((char *[]){ name, device, NULL });

	say("the self-test cannot run here: %s", problem);
	free(problem);
	return EXIT_FAILURE;
}

static int doctor_main(int argc, char **argv)
{
	static const struct option options[] = { { "selftest", required_argument, NULL, 's' },
						 { 0 } };
	char *device = NULL;

	while (next_option(argc, argv, "", options) != -1)
		device = optarg;
	if (optind < argc)
		usage_error("doctor takes no arguments");
	if (device)
		return run_selftest(device);
	check_libfabric();
	check_machine();
	check_mpi();
	return worst == VERDICT_FAIL ? EXIT_FAILURE : EXIT_SUCCESS;
}

COMMAND(.name = "doctor", .summary = "check this machine, with a fix for each problem",
	.usage = usage, .main = doctor_main)

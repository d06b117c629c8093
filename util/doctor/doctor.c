/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "src/text/text.h"
#include "util/doctor/checks.h"
#include "util/doctor/verdicts.h"
#include "util/system/helper.h"

static const char usage[] =
	"Usage: fiscope doctor [--selftest DEVICE]\n\n"
	"Checks that this machine can run jobs under fiscope, and gives a fix for\n"
	"each problem. Exits 1 if no job over libfabric could be measured.\n\n"
	"  --selftest DEVICE  instead, try a rule and a capture on this RDMA device\n";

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
	struct fabric_probe probe;
	char *device = NULL;

	while (next_option(argc, argv, "", options) != -1)
		device = optarg;
	if (optind < argc)
		usage_error("doctor takes no arguments");
	if (device)
		return run_selftest(device);
	probe_domains(&probe);
	check_libfabric(&probe);
	check_variables(&probe);
	probe_free(&probe);
	check_machine();
	check_mpi();
	return doctor_worst() == VERDICT_FAIL ? EXIT_FAILURE : EXIT_SUCCESS;
}

COMMAND(.name = "doctor", .summary = "check this machine, with a fix for each problem",
	.usage = usage, .main = doctor_main)

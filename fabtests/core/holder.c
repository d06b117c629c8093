/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * holder PERF-MODULE [PROGRAM]: holds the core as the MPI layer does, with no libfabric in the
 * process. PROGRAM is common/traffic as a library, which brings libfabric in locally and late.
 */

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include <fiscope/hook.h>

#define FUNCTION(library, name) ((__typeof__(name) *)dlsym(library, #name))

struct fi_provider *fi_prov_ini(void);

int main(int argc, char **argv)
{
	void *perf = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL), *program;
	struct fiscope_usage usage = { 0 };

	if (!perf || !FUNCTION(perf, fi_prov_ini)() || !FUNCTION(perf, fiscope_hold)())
		return 1;
	*FUNCTION(perf, fiscope_thread_usage)() = &usage;
	usleep(100000);
	printf("libfabric=%d\n", !!dlopen("libfabric.so.1", RTLD_LAZY | RTLD_NOLOAD));
	if (argc > 2) {
		program = dlopen(argv[2], RTLD_NOW | RTLD_LOCAL);
		if (!program || FUNCTION(program, main)(argc - 2, argv + 2))
			return 1;
	}
	FUNCTION(perf, fiscope_release)();
	printf("transfers=%" PRIu64 "\nlength=%" PRIu64 "\nrefused=%" PRIu64
	       "\nregistrations=%" PRIu64 "\n",
	       usage.transfers, usage.bytes, usage.refusals, usage.registrations);
	return 0;
}

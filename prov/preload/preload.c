/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * 'fiscope run' preloads this library, for the jobs whose MPI never loads libfabric. It stays idle
 * in shells and launchers, and loads the perf hook once an MPI library is there. It defines no MPI
 * function, since some programs take one as the sign that they have an MPI.
 */

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/job/preload.h"
#include "src/system/module.h"
#include "src/text/text.h"

static bool is_watching;
static void *(*perf_ini)(void);

static int count_loads(struct dl_phdr_info *module, size_t size UNUSED, void *loads)
{
	*(unsigned long long *)loads = module->dlpi_adds;
	return 1;
}

static void load_perf(void)
{
	char path[PATH_MAX];
	void *module = NULL;
	Dl_info self;

	if (dladdr(&is_watching, &self)) {
		snprintf(path, sizeof(path), "%.*sperf.so",
			 (int)(basename(self.dli_fname) - self.dli_fname), self.dli_fname);
		module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	}
	if (module)
		*(void **)&perf_ini = dlsym(module, "fi_prov_ini");
	if (!perf_ini)
		say("the perf hook did not load, so the job runs without it: %s", dlerror());
}

/*
 * Each call of the hook searches the library path for libfabric. Open MPI loads dozens of plug-ins,
 * and that path is often on a file server.
 */
static bool has_news_for_perf(const struct dl_phdr_info *mpi)
{
	uintptr_t init = (uintptr_t)module_address_of(mpi, "PMPI_Init");
	struct dl_phdr_info libfabric;

	return !perf_ini || !init || module_holds(mpi, init) ||
	       module_find_definer(&libfabric, "fi_getinfo");
}

static void look_for_mpi(void)
{
	static unsigned long long loads_seen;
	unsigned long long loads = 0;
	struct dl_phdr_info library;
	int saved_errno = errno;

	dl_iterate_phdr(count_loads, &loads);
	if (loads == loads_seen)
		return;
	loads_seen = loads;
	if (!module_find_definer(&library, MPI_LIBRARY_SYMBOL) || !has_news_for_perf(&library))
		return;
	is_watching = false;
	if (!perf_ini)
		load_perf();
	if (perf_ini) {
		perf_ini();
		is_watching = true;
	}
	errno = saved_errno;
}

__attribute__((visibility("default"))) void __gmon_start__(void);
__attribute__((visibility("default"))) const char *__asan_default_options(void);

/*
 * 'fiscope run' also puts this in ASAN_OPTIONS, since a job may override either that variable or
 * this function.
 */
const char *__asan_default_options(void)
{
	return ASAN_ALLOWS_PRELOADS;
}

/*
 * Each shared library's start-up code calls this function, if it is defined, before the library's
 * constructors and with the dynamic linker's lock held. Wrapping dlopen() instead would change its
 * caller, and so its search path. A program built with -pg defines its own.
 */
void __gmon_start__(void)
{
	if (is_watching)
		look_for_mpi();
}

__attribute__((constructor)) static void start(void)
{
	is_watching = text_list_find(secure_getenv("FI_HOOK"), ';', "perf") >= 0;
	if (is_watching)
		look_for_mpi();
}

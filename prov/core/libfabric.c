/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/libfabric.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/base.h"

struct binding {
	struct fiscope_libfabric functions;
	uintptr_t code;
	size_t code_size;
};

static uint32_t no_version(void)
{
	return 0;
}

static const char *system_strerror(int error)
{
	return strerror(error);
}

static int no_param(struct fi_provider *provider UNUSED, const char *name UNUSED,
		    void *value UNUSED)
{
	return -FI_ENODATA;
}

static int no_level(const struct fi_provider *provider UNUSED, enum fi_log_level level UNUSED,
		    enum fi_log_subsys subsystem UNUSED)
{
	return 0;
}

static void no_log(const struct fi_provider *provider UNUSED, enum fi_log_level level UNUSED,
		   enum fi_log_subsys subsystem UNUSED, const char *function UNUSED,
		   int line UNUSED, const char *format UNUSED, ...)
{
}

static const struct binding unbound = {
	.functions = { no_version, system_strerror, no_param, no_level, no_log },
};
static const struct binding *binding = &unbound;

const struct fiscope_libfabric *fiscope_libfabric(void)
{
	return &LOAD_ACQUIRE(binding)->functions;
}

bool libfabric_contains(uintptr_t function)
{
	const struct binding *bound = LOAD_ACQUIRE(binding);

	return function - bound->code < bound->code_size;
}

static int find_code(struct dl_phdr_info *module, size_t size UNUSED, void *arg)
{
	struct binding *found = arg;

	for (size_t i = 0; i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
		uintptr_t start = module->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_LOAD &&
		    (uintptr_t)found->functions.version - start < segment->p_memsz) {
			found->code = start;
			found->code_size = segment->p_memsz;
		}
	}
	return found->code != 0;
}

#define BIND(name) (*(void **)&found->functions.name = dlsym(library, "fi_" #name))

static bool fill(struct binding *found, void *library)
{
	BIND(getparams);
	BIND(freeparams);
	BIND(log_ready);
	return BIND(version) && BIND(strerror) && BIND(param_get) && BIND(log_enabled) && BIND(log);
}

/*
 * dlopen() by soname also finds a libfabric that was loaded with RTLD_LOCAL or by its path. The
 * handle is never closed, so the functions stay valid. Threads race instead of taking a lock, since
 * one may be in a constructor and so hold the dynamic linker's lock.
 */
void libfabric_bind(void)
{
	const struct binding *expected = &unbound;
	struct binding *found;
	void *library;

	if (LOAD(binding) != &unbound)
		return;
	library = dlopen("libfabric.so.1", RTLD_LAZY | RTLD_NOLOAD);
	found = library ? calloc(1, sizeof(*found)) : NULL;
	if (!found || !fill(found, library) || !dl_iterate_phdr(find_code, found) ||
	    !__atomic_compare_exchange_n(&binding, &expected, found, false, __ATOMIC_RELEASE,
					 __ATOMIC_RELAXED))
		free(found);
	dlerror();
}

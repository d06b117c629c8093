/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This is lib<name>-fi.so. libfabric opens it in every process, so it only declares its settings.
 * It loads the hook proper, and the libraries that the hook needs, only if FI_HOOK names it.
 */

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/auxv.h>

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <rdma/providers/fi_prov.h>

#include "prov/core/provider.h"
#include "src/job/settings.h"
#include "src/system/sandbox.h"

static struct fi_provider idle_provider = HOOK_PROVIDER(HOOK_NAME, decline_fabric);

static void declare_settings(const struct fi_provider *owner)
{
	size_t prefix_len = strlen(owner->name);

	for (size_t i = 0; i < SETTING_COUNT; i++) {
		const struct setting *setting = &settings[i];
		const char *name = setting->name + strlen("FI_");

		if (strncasecmp(name, owner->name, prefix_len) != 0)
			continue;
		fi_param_define(owner, name + prefix_len + 1, FI_PARAM_STRING,
				setting->fallback ? "%s (default: %s)" : "%s", setting->help,
				setting->fallback);
	}
}

static struct fi_provider *load_hook(void)
{
	struct fi_provider *(*hook_ini)(void) = NULL;
	char dir[PATH_MAX], path[PATH_MAX + sizeof("/../fiscope/" HOOK_NAME ".so")];
	void *module;
	Dl_info self;

	/* libfabric reads FI_HOOK even in a setuid program, whose caller must not load a hook. */
	if (getauxval(AT_SECURE))
		return &idle_provider;
	if (!strcmp(HOOK_NAME, "trace") && is_sandboxed()) {
		say("the trace hook stays off under FI_SCOPE_SANDBOX, since LTTng calls membarrier()");
		return &idle_provider;
	}
	/* Intel MPI's libfabric may have found this file through a symbolic link. */
	if (!dladdr(&idle_provider, &self) || !realpath(self.dli_fname, dir))
		return &idle_provider;
	*strrchr(dir, '/') = '\0';
	snprintf(path, sizeof(path), "%s/../fiscope/" HOOK_NAME ".so", dir);
	module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	if (module)
		*(void **)&hook_ini = dlsym(module, "fi_prov_ini");
	if (hook_ini)
		return hook_ini();
	say("the %s hook did not load, so the job runs without it: %s", HOOK_NAME, dlerror());
	return &idle_provider;
}

__attribute__((visibility("default"))) struct fi_provider *fi_prov_ini(void);

struct fi_provider *fi_prov_ini(void)
{
	static struct fi_provider scope = { .name = "scope" };
	static struct fi_provider *provider;

	/* libfabric calls this twice if the directory is listed twice. The first result is kept. */
	if (provider)
		return provider;
	declare_settings(&idle_provider);
	if (!strcmp(HOOK_NAME, "perf"))
		declare_settings(&scope);
	provider = place_in_fi_hook(HOOK_NAME, fi_param_get) < 0 ? &idle_provider : load_hook();
	return provider;
}

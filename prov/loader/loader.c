/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * lib<name>-fi.so. libfabric opens it in every process, so it only declares its settings; the
 * hook proper, with the libraries that it needs, is loaded when FI_HOOK names it.
 */

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <rdma/providers/fi_prov.h>

#include "prov/core/provider.h"
#include "src/settings.h"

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
	char path[PATH_MAX];
	const char *slash;
	void *module;
	Dl_info self;

	if (!dladdr(&idle_provider, &self) || !(slash = strrchr(self.dli_fname, '/')))
		return &idle_provider;
	snprintf(path, sizeof(path), "%.*s/../fiscope/%s.so", (int)(slash - self.dli_fname),
		 self.dli_fname, HOOK_NAME);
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

	/* A directory listed twice brings us here twice; the first registration stands. */
	if (provider)
		return provider;
	declare_settings(&idle_provider);
	if (!strcmp(HOOK_NAME, "perf"))
		declare_settings(&scope);
	provider = place_in_fi_hook(HOOK_NAME) < 0 ? &idle_provider : load_hook();
	return provider;
}

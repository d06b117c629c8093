/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"
#include "util/run/run.h"
#include "util/system/install.h"

bool run_has_hook(const struct run *run, const char *name)
{
	return text_list_find(run->hooks, ';', name) >= 0;
}

void run_add_hook(struct run *run, const char *name)
{
	char *before = run->hooks;

	if (!*name || run_has_hook(run, name))
		return;
	run->hooks = before ? must_format("%s;%s", before, name) : must_format("%s", name);
	free(before);
}

void run_export(struct run *run, const char *name, const char *value)
{
	setenv(name, value, 1);
	*PUSH(run->exported, run->exported_count) = must_format("%s", name);
}

void run_publish_environment(struct run *run)
{
	char *provider_path = install_provider_path(run->command);

	run_export(run, "FI_HOOK", run->hooks);
	run_export(run, "FI_PROVIDER_PATH", provider_path);
	run_export(run, "FI_SCOPE_DIR", run->dir);
	if (!getenv("FI_PERF_SUMMARY"))
		run_export(run, "FI_PERF_SUMMARY", "0");
	if (run->wraps_a_rank)
		run_export(run, JOB_VARIABLE, run->launcher.job);
	else
		run_forward_environment(run);
	free(provider_path);
}

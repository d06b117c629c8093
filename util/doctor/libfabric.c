/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks which libfabric loads, which providers it has, and whether it loads our hooks. */

#include <stdlib.h>
#include <string.h>

#include <rdma/fabric.h>

#include "src/text/text.h"
#include "util/doctor/checks.h"
#include "util/doctor/verdicts.h"
#include "util/system/install.h"
#include "util/system/probe.h"

#define OLDEST_LIBFABRIC "1.15"

static bool check_library(const struct fabric_probe *probe)
{
	if (probe->problem) {
		doctor_report(VERDICT_FAIL, "libfabric", "it does not load: %s", probe->problem);
		doctor_fix("install libfabric1, or put your MPI's libfabric on LD_LIBRARY_PATH");
		return false;
	}
	if (strverscmp(probe->version, OLDEST_LIBFABRIC) < 0) {
		doctor_report(VERDICT_FAIL, "libfabric", "%s, from %s, is too old", probe->version,
			      probe->path);
		doctor_fix("put libfabric " OLDEST_LIBFABRIC " or later on LD_LIBRARY_PATH");
		return false;
	}
	doctor_report(VERDICT_OK, "libfabric", "%s, from %s", probe->version, probe->path);
	return true;
}

static void check_providers(const struct fabric_probe *probe)
{
	const char *chosen = getenv("FI_PROVIDER");
	char *names = probe_provider_names(probe);

	if (names) {
		doctor_report(VERDICT_OK, "providers", "%s", names);
	} else if (chosen) {
		doctor_report(VERDICT_FAIL, "providers", "none answers with FI_PROVIDER=%s",
			      chosen);
		doctor_fix("unset FI_PROVIDER, and then choose from those that are listed here");
	} else {
		doctor_report(VERDICT_FAIL, "providers", "none answers");
		doctor_fix("run FI_LOG_LEVEL=info fi_info to see why each declines");
	}
	free(names);
}

static const char *what_happens_instead(const struct fabric_probe *probe)
{
	return probe->has_own_perf ? "libfabric's own perf would answer in its place" :
				     "FI_HOOK=perf would do nothing";
}

static void check_modules(void)
{
	static const char *const hooks[] = { "perf", "trace", "steer", "sniff" };
	char *loaded = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(hooks); i++) {
		char *problem = install_check_hook(hooks[i]);

		if (problem) {
			doctor_report(i ? VERDICT_NOTE : VERDICT_FAIL, "hooks",
				      "%s does not load: %s", hooks[i], problem);
			doctor_fix(
				"install what is missing, or build and install fiscope again here");
		} else {
			word_list_add(&loaded, hooks[i]);
		}
		free(problem);
	}
	if (loaded)
		doctor_report(VERDICT_OK, "hooks", "%s, in %s", loaded, install_hook_dir());
	free(loaded);
}

static bool is_ours(const char *module)
{
	char *wanted = must_format("%s/../fiscope/perf.so", install_hook_dir());
	char *ours = realpath(wanted, NULL), *found = realpath(module, NULL);
	bool same = ours && found && !strcmp(ours, found);

	free(found);
	free(ours);
	free(wanted);
	return same;
}

static bool check_under_run(const char *provider_path)
{
	struct fabric_probe probe;
	bool loads;

	probe_perf_hook(&probe, provider_path);
	loads = probe.perf_module;
	if (loads) {
		doctor_report(VERDICT_OK, "fiscope run", "libfabric loads the hooks");
	} else {
		doctor_report(VERDICT_FAIL, "fiscope run",
			      "libfabric does not load our perf hook, so %s",
			      what_happens_instead(&probe));
		doctor_fix("use a libfabric that was built with dlopen; FI_LOG_LEVEL=debug fi_info "
			   "shows what it tries");
	}
	probe_free(&probe);
	return loads;
}

static void advise_path(const char *provider_path)
{
	char quoted[2048];

	text_quote(quoted, sizeof(quoted), provider_path);
	doctor_fix("export FI_PROVIDER_PATH=%s", quoted);
}

static void check_by_hand(const char *provider_path)
{
	struct fabric_probe probe;

	probe_perf_hook(&probe, NULL);
	if (!probe.perf_module) {
		doctor_report(VERDICT_WARN, "FI_HOOK=perf",
			      "set by hand, it misses our hook, so %s",
			      what_happens_instead(&probe));
		advise_path(provider_path);
	} else if (!is_ours(probe.perf_module)) {
		doctor_report(VERDICT_WARN, "FI_HOOK=perf", "it finds another copy of fiscope: %s",
			      probe.perf_module);
		advise_path(install_hook_dir());
	} else {
		doctor_report(VERDICT_OK, "FI_HOOK=perf", "set by hand, it finds our hook");
	}
	probe_free(&probe);
}

void check_libfabric(const struct fabric_probe *probe)
{
	char *provider_path = install_provider_path((char *[]){ "mpiexec", NULL });

	if (check_library(probe)) {
		check_providers(probe);
		check_modules();
		if (check_under_run(provider_path))
			check_by_hand(provider_path);
	}
	free(provider_path);
}

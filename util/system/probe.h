/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_SYSTEM_PROBE_H
#define UTIL_SYSTEM_PROBE_H

/*
 * Queries libfabric, or another program, from a child process. The libraries under libfabric start
 * threads and catch signals, and a broken one may crash or hang.
 */

#include "src/base/base.h"

/* Returns the program's stdout, for the caller to free, or NULL if it failed. */
char *probe_program(const char *const *argv);

struct probed_domain {
	const char *provider;
	const char *name;
	const char *device; /* This is empty if the provider names none. */
};

/* A probe's strings point into its text. */
struct fabric_probe {
	char *text;
	const char *problem; /* This is NULL if libfabric loaded and answered. */
	const char *path;
	const char *version;
	struct probed_domain *domains;
	size_t domain_count;
	const char **variables; /* libfabric defines these variables. */
	size_t variable_count;
	const char *perf_module; /* This is the path of fiscope's perf hook, if it loaded. */
	bool has_own_perf;
};

void probe_domains(struct fabric_probe *probe);
/* Does what probe_domains() does, as if FI_PROVIDER were not set. */
void probe_all_domains(struct fabric_probe *probe);
/* Returns the providers that have a domain, as in "tcp shm", or NULL. The caller frees it. */
char *probe_provider_names(const struct fabric_probe *probe);
bool probe_defines(const struct fabric_probe *probe, const char *variable);
/* Loads libfabric with FI_HOOK=perf, and with this FI_PROVIDER_PATH unless it is NULL. */
void probe_perf_hook(struct fabric_probe *probe, const char *provider_path);
void probe_free(struct fabric_probe *probe);

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_SYSTEM_PROBE_H
#define UTIL_SYSTEM_PROBE_H

/*
 * Asks libfabric, or another program, from a child process: the libraries under libfabric start
 * threads and take signals, and a broken one may crash or hang.
 */

#include "src/base/base.h"

/* What the program wrote to stdout, for the caller to free; NULL unless it succeeded. */
char *probe_program(const char *const *argv);

struct probed_domain {
	const char *provider;
	const char *name;
	const char *device; /* "" if the provider names none */
};

/* Its strings lie in text. */
struct fabric_probe {
	char *text;
	const char *problem; /* NULL if libfabric loaded and answered */
	const char *path;
	const char *version;
	struct probed_domain *domains;
	size_t domain_count;
	const char **variables; /* that it defines */
	size_t variable_count;
	const char *perf_module; /* the perf hook of fiscope's that was loaded, if any */
	bool has_own_perf;
};

void probe_domains(struct fabric_probe *probe);
/* The same, as if FI_PROVIDER were not set. */
void probe_all_domains(struct fabric_probe *probe);
/* "tcp shm", of those with a domain, for the caller to free; NULL if there is none. */
char *probe_provider_names(const struct fabric_probe *probe);
bool probe_defines(const struct fabric_probe *probe, const char *variable);
/* Loads libfabric with FI_HOOK=perf, and with this FI_PROVIDER_PATH unless it is NULL. */
void probe_perf_hook(struct fabric_probe *probe, const char *provider_path);
void probe_free(struct fabric_probe *probe);

#endif

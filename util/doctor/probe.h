/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_DOCTOR_PROBE_H
#define UTIL_DOCTOR_PROBE_H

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
	const char *perf_module; /* the perf hook of fiscope's that was loaded, if any */
	bool has_own_perf;
};

void probe_domains(struct fabric_probe *probe);
/* Loads libfabric with FI_HOOK=perf, and with this FI_PROVIDER_PATH unless it is NULL. */
void probe_perf_hook(struct fabric_probe *probe, const char *provider_path);
void probe_free(struct fabric_probe *probe);

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_CORE_LIBFABRIC_H
#define PROV_CORE_LIBFABRIC_H

/*
 * The core and perf call these few functions of libfabric, and neither links it: an MPI job may
 * have none, or load its own later, and a second copy would load libraries that install signal
 * handlers. This header is not installed.
 */

#include <fiscope/hook.h>
#include <rdma/providers/fi_log.h>

struct fiscope_libfabric {
	__typeof__(fi_version) *version;
	__typeof__(fi_strerror) *strerror;
	__typeof__(fi_param_get) *param_get;
	__typeof__(fi_log_enabled) *log_enabled;
	__typeof__(fi_log) *log;
	/* These three are NULL until the process has libfabric, which may lack fi_log_ready(). */
	__typeof__(fi_getparams) *getparams;
	__typeof__(fi_freeparams) *freeparams;
	int (*log_ready)(const struct fi_provider *provider, enum fi_log_level level,
			 enum fi_log_subsys subsystem, uint64_t *show_time);
};

/*
 * Never returns NULL, and takes no lock. Until the process has libfabric the functions do nothing:
 * the version is 0, no parameter is set, and no level is logged.
 */
FISCOPE_API const struct fiscope_libfabric *fiscope_libfabric(void);

/*
 * Fills in struct fiscope_libfabric if the process has loaded libfabric. It takes the dynamic
 * linker's lock.
 */
void libfabric_bind(void);
/* Returns whether the function lies in libfabric itself, and not in a provider's own library. */
bool libfabric_contains(uintptr_t function);

#endif

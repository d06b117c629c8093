/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_LIBFABRIC_1_15_FI_LOG_H
#define PROV_LIBFABRIC_1_15_FI_LOG_H

/* libfabric 1.15 installs no headers for providers. This is the part of its ABI that we use. */

#include <rdma/providers/fi_prov.h>

enum fi_log_subsys {
	FI_LOG_CORE,
	FI_LOG_FABRIC,
	FI_LOG_DOMAIN,
	FI_LOG_EP_CTRL,
	FI_LOG_EP_DATA,
	FI_LOG_AV,
	FI_LOG_CQ,
	FI_LOG_EQ,
	FI_LOG_MR,
	FI_LOG_CNTR,
	FI_LOG_SUBSYS_MAX,
};

enum fi_log_level { FI_LOG_WARN, FI_LOG_TRACE, FI_LOG_INFO };

int fi_log_enabled(const struct fi_provider *provider, enum fi_log_level level,
		   enum fi_log_subsys subsystem);
void fi_log(const struct fi_provider *provider, enum fi_log_level level,
	    enum fi_log_subsys subsystem, const char *function, int line, const char *format, ...)
	__attribute__((format(printf, 6, 7)));

#endif

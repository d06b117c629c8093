/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "fabtests/mock/provider.h"

#include <stdlib.h>
#include <string.h>

#include <rdma/providers/fi_log.h>

static void warn(enum mock_warning manner, int line, const char *text)
{
	static uint64_t show_time;

	if (manner == MOCK_WARNS_ALWAYS ||
	    (manner == MOCK_WARNS ?
		     fi_log_enabled(&mock_provider, FI_LOG_WARN, FI_LOG_EP_DATA) :
		     fi_log_ready(&mock_provider, FI_LOG_WARN, FI_LOG_EP_DATA, &show_time)))
		fi_log(&mock_provider, FI_LOG_WARN, FI_LOG_EP_DATA, __func__, line, "%s\n", text);
}

struct mock_script script = {
	.complete = cq_push, .warn = warn, .owns = is_ours, .cq_open_ext = open_cq
};

/* Answers only an application that names the mock. A stacked provider asks with flags. */
static int getinfo(uint32_t version UNUSED, const char *node UNUSED, const char *service UNUSED,
		   uint64_t flags, const struct fi_info *hints, struct fi_info **info)
{
	if (flags || !hints || !hints->fabric_attr || !hints->fabric_attr->prov_name ||
	    strcmp(hints->fabric_attr->prov_name, mock_provider.name) != 0)
		return -FI_ENODATA;
	*info = fi_dupinfo(hints);
	if (!*info)
		return -FI_ENOMEM;
	free((*info)->fabric_attr->prov_name);
	(*info)->fabric_attr->prov_name = NULL;
	(*info)->fabric_attr->name = strdup("mock fabric");
	(*info)->domain_attr->name = strdup("mock domain");
	return 0;
}

/* The version outranks that of any real provider whose name the mock takes. */
struct fi_provider mock_provider = {
	.version = FI_VERSION(9999, 0),
	.fi_version = FI_VERSION(1, 17),
	.name = "mock",
	.getinfo = getinfo,
	.fabric = open_fabric,
};

FISCOPE_API struct fi_provider *fi_prov_ini(void);

struct fi_provider *fi_prov_ini(void)
{
	const char *name = getenv("MOCK_NAME");

	if (name)
		mock_provider.name = name;
	tables_build();
	return &mock_provider;
}

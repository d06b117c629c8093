/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/core/domain.h"

#include <string.h>

#include "src/text/text.h"

struct domain {
	struct obj obj;
	struct fid_domain proxy;
	char provider[64];
	char name[128];
};

/*
 * tcp tells its multiplexing domain from others by the address of its ops table, whenever an
 * endpoint is enabled. So that domain's ops tables are left alone, and the application gets a
 * proxy: a copy of the fid_domain whose tables are ours.
 */
static bool is_known_by_its_table(const struct obj *obj, const struct fi_info *info)
{
	return !strcmp(obj->pub.hooked->name, "tcp") && info->ep_attr && info->domain_attr &&
	       info->ep_attr->type == FI_EP_RDM &&
	       info->domain_attr->threading == FI_THREAD_COMPLETION;
}

static int open_domain(struct obj *obj, const struct fiscope_op *op)
{
	struct domain *domain = (struct domain *)obj;
	const struct fi_info *info = op->info;

	if (!info)
		return 0;
	if (info->fabric_attr && info->fabric_attr->prov_name && !obj->pub.inner) {
		TEXT_COPY(domain->provider, info->fabric_attr->prov_name);
		obj->pub.provider = domain->provider;
	}
	if (info->domain_attr) {
		TEXT_COPY(domain->name, info->domain_attr->name);
		obj->pub.domain = domain->name;
	}
	obj->pub.addr_format = info->addr_format;
	if (is_known_by_its_table(obj, info)) {
		domain->proxy = **op->opened_domain;
		obj->tables.handle = &domain->proxy.fid;
	}
	return 0;
}

const struct obj_class domain_class = {
	.size = sizeof(struct domain),
	.tables = (const enum table_kind[]){ TABLE_domain, TABLE_mr, TABLE_NONE },
	.open = open_domain,
};

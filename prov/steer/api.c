/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What fi_open_ops() hands to the application. */

#include <string.h>

#include "prov/steer/steer.h"

#define SOURCE "application"

static int install(const char *rules, bool replaces, char *why, size_t why_size)
{
	struct rule_errors errors = { 0 };
	int error =
		rules ? install_text(rules, strlen(rules), replaces, SOURCE, &errors) : -FI_EINVAL;

	if (why && errors.count)
		rule_error_format(errors.list, SOURCE, why, why_size);
	else if (why && why_size)
		*why = '\0';
	return error;
}

static int add(const char *rules, char *why, size_t why_size)
{
	return install(rules, false, why, why_size);
}

static int replace(const char *rules, char *why, size_t why_size)
{
	return install(rules, true, why, why_size);
}

static int remove_one(const char *name)
{
	return name ? install_remove(&name, 1, &(struct rule_errors){ 0 }) : -FI_EINVAL;
}

static int clear(void)
{
	return install_remove(NULL, 0, &(struct rule_errors){ 0 });
}

static int query(const char *name, struct fiscope_steer_totals *totals)
{
	return name && totals ? install_query(name, totals) : -FI_EINVAL;
}

static int name_object(const char *name, enum fiscope_steer_object kind, void *object,
		       void *ibv_context)
{
	if (!name || (kind != FISCOPE_STEER_QP && kind != FISCOPE_STEER_TIR))
		return -FI_EINVAL;
	return install_name_object(name, kind, object, ibv_context);
}

const struct fiscope_steer_ops steer_ops = {
	.size = sizeof(steer_ops),
	.add = add,
	.replace = replace,
	.remove = remove_one,
	.clear = clear,
	.query = query,
	.name_object = name_object,
};

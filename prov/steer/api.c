/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/steer/api.h"

#include <stdlib.h>
#include <string.h>

#include "prov/steer/install.h"

#define SOURCE "application"

static int install(const char *rules, bool replaces, char *why, size_t why_size)
{
	char *lines = NULL;
	int error =
		rules ? install_text(rules, strlen(rules), replaces, SOURCE, &lines) : -FI_EINVAL;

	if (why)
		snprintf(why, why_size, "%.*s", lines ? (int)strcspn(lines, "\n") : 0,
			 lines ? lines : "");
	free(lines);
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

static int remove_named(const char *const *names, size_t count)
{
	char *lines;
	int error = install_remove(names, count, "removal", &lines);

	free(lines);
	return error;
}

static int remove_one(const char *name)
{
	return name ? remove_named(&name, 1) : -FI_EINVAL;
}

static int clear(void)
{
	return remove_named(NULL, 0);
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

static const struct fiscope_steer_ops steer_ops = {
	.size = sizeof(steer_ops),
	.add = add,
	.replace = replace,
	.remove = remove_one,
	.clear = clear,
	.query = query,
	.name_object = name_object,
};

enum fiscope_verdict api_open(struct fiscope_op *op)
{
	if (!op->name || strcmp(op->name, FISCOPE_STEER_OPS) != 0)
		return FISCOPE_PASS;
	op->ret = op->flags ? -FI_EBADFLAGS : op->ops ? 0 : -FI_EINVAL;
	if (!op->ret)
		*op->ops = (void *)&steer_ops;
	return FISCOPE_CONSUMED;
}

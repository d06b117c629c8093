/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <errno.h>

#include "prov/core/libfabric.h"
#include "prov/perf/setup_parts.h"

/* libfabric defines its variables in its first call, just before it loads the hooks. */
static bool libfabric_has_begun(void)
{
	char *hooks;

	return fiscope_libfabric()->version() &&
	       !fiscope_libfabric()->param_get(NULL, "hook", &hooks);
}

void setup_loaded(void)
{
	static bool has_begun;

	if (LOAD(has_begun) || !libfabric_has_begun() ||
	    __atomic_exchange_n(&has_begun, true, __ATOMIC_RELAXED))
		return;
	startup_libfabric_begins();
	startup_log("program\t%s", program_invocation_short_name);
	warnings_intercept();
	warnings_record();
}

void setup_start(void)
{
	startup_record();
	warnings_record();
	variables_record(false);
}

void setup_opened(const struct fiscope_obj *obj, const struct fiscope_op *op)
{
	if (obj->inner)
		return;
	startup_opened(obj);
	limits_opened(obj, op);
	/* MPIs set variables as they start, and providers define theirs when first asked. */
	if (obj->fclass == FISCOPE_CLASS_DOMAIN)
		variables_record(true);
}

void setup_closed(const struct fiscope_obj *obj)
{
	if (!obj->inner)
		limits_closed(obj);
}

void setup_transfer_ends(struct fiscope_op *op)
{
	if (op->obj->inner)
		return;
	startup_transferred();
	peaks_transfer_ends(op);
}

void setup_tick(uint64_t now)
{
	/* A forked child creates its record lazily, so this keeps checking for one. */
	warnings_record();
	peaks_tick(now);
}

void setup_forked(void)
{
	startup_forked();
	warnings_forked();
	peaks_forked();
}

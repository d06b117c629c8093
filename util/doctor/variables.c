/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks that libfabric knows each FI_ variable that is set. */

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/text/text.h"
#include "util/doctor/checks.h"
#include "util/doctor/verdicts.h"
#include "util/system/variable_names.h"

#define TOPIC "FI_ variables"

static bool is_of_a_provider_here(const struct fabric_probe *probe, const char *name)
{
	for (size_t i = 0; i < probe->domain_count; i++)
		if (variable_is_of(name, probe->domains[i].provider))
			return true;
	return false;
}

static bool check_name(const struct fabric_probe *probe, const char *name)
{
	const char *meant = variable_meant_by(name);

	if (variable_is_known(name) || probe_defines(probe, name) ||
	    (!meant && !is_of_a_provider_here(probe, name)))
		return true;
	doctor_report(VERDICT_WARN, TOPIC, "libfabric has no %s, and will ignore it", name);
	if (meant)
		doctor_fix("set %s instead", meant);
	else
		doctor_fix("run fi_info -e for those that it has");
	return false;
}

void check_variables(const struct fabric_probe *probe)
{
	bool are_right = true;
	size_t count = 0;

	for (char **variable = environ; *variable; variable++) {
		char *name;

		if (strncmp(*variable, "FI_", strlen("FI_")) != 0)
			continue;
		name = must_format("%.*s", (int)strcspn(*variable, "="), *variable);
		are_right &= check_name(probe, name);
		count++;
		free(name);
	}
	if (are_right && count)
		doctor_report(VERDICT_OK, TOPIC, "%zu set, and none is misspelt", count);
}

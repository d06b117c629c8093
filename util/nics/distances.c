/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fiscope itself does not link to hwloc, so its nic_distances() runs a helper program that does. */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/nic/filter.h"
#include "util/command/memory.h"
#include "util/system/helper.h"

int nic_distances(const struct fiscope_nic *ports, size_t count, uint64_t *distances, char *error)
{
	char **nodes = must_calloc(count + 1, sizeof(*nodes)), *problem, *output, *at;
	int status;

	for (size_t i = 0; i < count; i++)
		nodes[i] = must_format("%d", ports[i].numa);
	at = output = helper_output("locality", (const char *const *)nodes, NULL, &problem);
	for (size_t i = 0; i < count; i++) {
		if (output)
			distances[i] = strtoull(at, &at, 10);
		free(nodes[i]);
	}
	status = problem ? -EIO : 0;
	if (problem)
		snprintf(error, NIC_ERROR_SIZE, "%s%s",
			 *problem == '\'' ? "" : "'numa=local': ", problem);
	free(nodes);
	free(output);
	free(problem);
	return status;
}

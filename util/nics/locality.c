/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* 'fiscope-locality NODE...' prints how far each NUMA node is from the CPUs that it may run on. */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/nic/filter.h"
#include "src/text/text.h"
#include "util/command/memory.h"

int main(int argc, char **argv)
{
	size_t count = (size_t)argc - 1;
	struct fiscope_nic *ports = must_calloc(count, sizeof(*ports));
	uint64_t *distances = must_calloc(count, sizeof(*distances));
	char error[NIC_ERROR_SIZE] = "out of memory";
	int failed;

	for (size_t i = 0; i < count; i++)
		ports[i].numa = (int)strtol(argv[i + 1], NULL, 10);
	failed = nic_distances(ports, count, distances, error);
	if (failed)
		say("%s", error);
	for (size_t i = 0; !failed && i < count; i++)
		printf("%" PRIu64 "\n", distances[i]);
	free(ports);
	free(distances);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Any text as a NIC filter, applied to a few made-up ports. */

#include <stdlib.h>

#include "src/nic/filter.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len);

static const struct fiscope_nic ports[] = {
	{ "mlx5_0", 1, "active", "ib", "ib0", 200000, 0, NULL },
	{ "mlx5_2", 1, "active", "eth", "eth2", 100000, 1, NULL },
	{ "mlx5_2", 2, "down", "eth", "eth3", 2500, 1, NULL },
	{ "mlx5_10", 1, "", "", "", 0, -1, NULL },
};

static void require(bool holds)
{
	if (!holds)
		abort();
}

/* A refusal has a reason and removes nothing; otherwise each port is either left or removed. */
static void check(const struct fiscope_nics *nics, int result)
{
	size_t left = result < 0 ? ARRAY_SIZE(ports) : (size_t)result;

	require((result < 0) == !!*fiscope_nics_error(nics));
	for (size_t i = 0; i < left; i++)
		require(!fiscope_nics_get(nics, i)->removed_by);
	for (size_t i = 0; i < ARRAY_SIZE(ports) - left; i++)
		require(*fiscope_nics_removed(nics, i)->removed_by);
	require(!fiscope_nics_get(nics, left) &&
		!fiscope_nics_removed(nics, ARRAY_SIZE(ports) - left));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
	struct fiscope_nics *nics = calloc(1, sizeof(*nics));
	char *text = strndup((const char *)bytes, len);

	require(nics && text && (nics->ports = malloc(sizeof(ports))));
	memcpy(nics->ports, ports, sizeof(ports));
	nics->left = nics->count = ARRAY_SIZE(ports);
	check(nics, fiscope_nics_filter(nics, text));
	fiscope_nics_close(nics);
	free(text);
	return 0;
}

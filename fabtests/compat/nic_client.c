/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A release 1 user of libfiscope-nic: nic_client SYSFS FILTER... */

#include <stdio.h>

#include <fiscope/nic.h>

static void print(const struct fiscope_nic *nic)
{
	printf("%s %u %s %s %s %u %d %s\n", nic->name, nic->port, nic->state, nic->link,
	       nic->netdev, nic->mbps, nic->numa, nic->removed_by ? nic->removed_by : "kept");
}

int main(int argc, char **argv)
{
	struct fiscope_nics *nics;

	if (argc < 2 || fiscope_nics_open(argv[1], &nics))
		return 1;
	for (int i = 2; i < argc; i++) {
		int left = fiscope_nics_filter(nics, argv[i]);

		printf("%d %s\n", left, left < 0 && *fiscope_nics_error(nics) ? "refused" : "left");
	}
	for (size_t i = 0; fiscope_nics_get(nics, i); i++)
		print(fiscope_nics_get(nics, i));
	for (size_t i = 0; fiscope_nics_removed(nics, i); i++)
		print(fiscope_nics_removed(nics, i));
	fiscope_nics_close(nics);
	return 0;
}

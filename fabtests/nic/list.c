/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A user of the installed library: list SYSFS FILTER... */

#include <stdio.h>

#include <fiscope/nic.h>

int main(int argc, char **argv)
{
	const struct fiscope_nic *nic;
	struct fiscope_nics *nics;

	if (argc < 2 || fiscope_nics_open(argv[1], &nics))
		return 1;
	for (int i = 2; i < argc; i++) {
		int left = fiscope_nics_filter(nics, argv[i]);

		printf("%d %s\n", left, fiscope_nics_error(nics));
	}
	for (size_t i = 0; (nic = fiscope_nics_get(nics, i)); i++)
		printf("%s/%u %u\n", nic->name, nic->port, nic->mbps);
	for (size_t i = 0; (nic = fiscope_nics_removed(nics, i)); i++)
		printf("%s/%u fails %s\n", nic->name, nic->port, nic->removed_by);
	fiscope_nics_close(nics);
	return 0;
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* linger FILE: keeps an shm domain open until the file appears. */

#include <unistd.h>

#include "fabtests/common/rig.h"

int main(int argc, char **argv)
{
	struct rig rig;

	EXPECT(argc == 2);
	rig_open(&rig, rig_hints("shm", FI_MSG));
	puts("open");
	fflush(stdout);
	while (access(argv[1], F_OK))
		usleep(20000);
	rig_close(&rig);
	return 0;
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* inject DEVICE HEX...: sends each frame as it is. */

#include <net/if.h>
#include <netpacket/packet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

int main(int argc, char **argv)
{
	struct sockaddr_ll to = { .sll_family = AF_PACKET };
	int fd = socket(AF_PACKET, SOCK_RAW, 0);

	if (argc < 2)
		return EXIT_FAILURE;
	to.sll_ifindex = (int)if_nametoindex(argv[1]);
	for (int i = 2; i < argc; i++) {
		unsigned char frame[1514];
		size_t len = 0;

		for (const char *hex = argv[i]; hex[0] && hex[1] && len < sizeof(frame); hex += 2)
			frame[len++] =
				(unsigned char)strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16);
		if (sendto(fd, frame, len, 0, (struct sockaddr *)&to, sizeof(to)) < 0) {
			perror(argv[1]);
			return EXIT_FAILURE;
		}
	}
	return EXIT_SUCCESS;
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Preloaded, to script faults.
 *
 *   DISK_STALLS_UNTIL=FILE   writes to a capture wait until FILE exists
 *   DISK_HOLDS=BYTES         a capture cannot grow past this
 *   PCAP_FAILS_AT=N          the Nth pcap_activate() fails; each handle's life is told on stderr
 */

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma GCC visibility push(default)
int pcap_activate(void *pcap);
void pcap_close(void *pcap);

#define NEXT(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static bool is_capture(int fd)
{
	char link[32], path[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return readlink(link, path, sizeof(path) - 1) > 0 && strstr(path, ".pcapng");
}

ssize_t write(int fd, const void *bytes, size_t len)
{
	const char *awaited = getenv("DISK_STALLS_UNTIL"), *holds = getenv("DISK_HOLDS");

	while (awaited && is_capture(fd) && access(awaited, F_OK))
		usleep(10000);
	if (holds && is_capture(fd)) {
		size_t room = strtoul(holds, NULL, 10) - (size_t)lseek(fd, 0, SEEK_END);

		if (!room) {
			errno = ENOSPC;
			return -1;
		}
		len = len < room ? len : room;
	}
	return NEXT(write)(fd, bytes, len);
}

int pcap_activate(void *pcap)
{
	static long calls;
	const char *failing = getenv("PCAP_FAILS_AT");

	fprintf(stderr, "activate %p\n", pcap);
	return failing && ++calls == strtol(failing, NULL, 10) ? -1 : NEXT(pcap_activate)(pcap);
}

void pcap_close(void *pcap)
{
	fprintf(stderr, "close %p\n", pcap);
	NEXT(pcap_close)(pcap);
}

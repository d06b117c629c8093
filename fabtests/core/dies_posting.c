/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* dies_posting COUNT: the provider accepts so many sends, and the process is killed in the next. */

#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fabtests/common/rig.h"

static volatile bool is_last;

/* udp calls this from within fi_inject(). */
__attribute__((visibility("default"))) ssize_t
sendto(int fd, const void *data, size_t len, int flags, __CONST_SOCKADDR_ARG to, socklen_t to_len)
{
	if (is_last)
		raise(SIGKILL);
	return syscall(SYS_sendto, fd, data, len, flags, to, to_len);
}

int main(int argc, char **argv)
{
	struct fi_info *hints = rig_hints("udp", FI_MSG);
	struct node node;
	struct rig rig;

	EXPECT(argc == 2);
	hints->ep_attr->type = FI_EP_DGRAM;
	rig_open(&rig, hints);
	node_open(&node, &rig, FI_CQ_FORMAT_MSG, 0);
	for (long left = strtol(argv[1], NULL, 10); left >= 0; left--) {
		is_last = !left;
		MUST(fi_inject(node.ep, "hi", 2, node.addr));
	}
	return EXIT_FAILURE;
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * interrupted unwinding|growing: a signal comes while perf takes a stack, or
 * while it makes its record larger. The handler forks, and the child returns into that call.
 */

#include <arpa/inet.h>
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fabtests/common/rig.h"

#define CHILD_PATIENCE_S 10

static __thread const char *armed;
static volatile sig_atomic_t child = -1;

static void interrupt(const char *where)
{
	if (armed && !strcmp(armed, where)) {
		armed = NULL;
		raise(SIGUSR1);
	}
}

static int stop_at_once(struct dl_phdr_info *module, size_t size, void *arg)
{
	(void)module, (void)size, (void)arg;
	return 1;
}

/* The unwinder asks this for the module of each frame. */
__attribute__((visibility("default"))) int _dl_find_object(void *address,
							   struct dl_find_object *result)
{
	int (*real)(void *, struct dl_find_object *) = dlsym(RTLD_NEXT, __func__);

	interrupt("unwinding");
	return real(address, result);
}

__attribute__((visibility("default"))) int getrlimit(__rlimit_resource_t resource,
						     struct rlimit *limit)
{
	if (resource == RLIMIT_FSIZE)
		interrupt("growing");
	return prlimit(0, resource, NULL, limit);
}

static void fork_now(int signal_number)
{
	(void)signal_number;
	child = fork();
	if (!child)
		alarm(CHILD_PATIENCE_S);
}

int main(int argc, char **argv)
{
	struct fi_info *hints = rig_hints("udp", FI_MSG);
	struct sockaddr_in peer;
	struct node node;
	struct rig rig;
	int status;

	EXPECT(argc == 2);
	hints->ep_attr->type = FI_EP_DGRAM;
	rig_open(&rig, hints);
	node_open(&node, &rig, FI_CQ_FORMAT_MSG, 0);
	MUST(fi_getname(&node.ep->fid, &peer, &(size_t){ sizeof(peer) }));
	signal(SIGUSR1, fork_now);
	armed = argv[1];
	for (uint32_t i = 1; child < 0; i++) {
		fi_addr_t addr;

		peer.sin_addr.s_addr = htonl(INADDR_LOOPBACK + i);
		EXPECT(fi_av_insert(rig.av, &peer, 1, &addr, 0, NULL) == 1);
		MUST(fi_inject(node.ep, "hi", 2, addr));
		node_poll(&node);
	}
	/* As dlopen() or a C++ exception would. */
	dl_iterate_phdr(stop_at_once, NULL);
	if (!child)
		_exit(EXIT_SUCCESS);
	EXPECT(wait(&status) == child && !status);
	node_close(&node);
	rig_close(&rig);
	return 0;
}

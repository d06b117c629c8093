/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* 'fiscope run --nic' picks an RDMA port for this rank, and tells libfabric to use it. */

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/nic/filter.h"
#include "src/system/system.h"
#include "src/text/text.h"
#include "util/nics/choice.h"
#include "util/run/run.h"

#define CLAIMS_DIR "/.nic-claims"

static struct fiscope_nics *candidates;
static bool depends_on_binding;

static int check(struct run *run UNUSED, const struct run_option *options)
{
	if (!options[0].value)
		return 0;
	candidates = nics_choose(NULL, options[0].value);
	if (!candidates)
		return -1;
	depends_on_binding = candidates->filters->local;
	if (fiscope_nics_filter(candidates, "state=active") > 0)
		return 0;
	nics_explain_no_match(candidates);
	return -1;
}

/* Claims the port for its nth user on this host. Returns 0, or -EEXIST if another rank did so. */
static int claim_port(const struct run *run, const char *dir, const struct fiscope_nic *nic,
		      size_t nth)
{
	char *name = must_format("%s-%s-%u-%zu", run->launcher.host, nic->name, nic->port, nth);
	char *path;
	int fd, error;

	text_make_file_name(name);
	path = must_format("%s/%s", dir, name);
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	error = fd < 0 ? -errno : close(fd);
	free(path);
	free(name);
	return error;
}

/*
 * Ranks that are bound in turn to two sockets would all take each socket's first NIC if they chose
 * by local rank. So each rank claims whichever of its candidates has the fewest users.
 */
static size_t least_claimed(const struct run *run, size_t first)
{
	char *dir = must_format("%s" CLAIMS_DIR, run->dir);
	int error = run_dir_answers(run) ? private_dir_make(dir) : -ETIMEDOUT;
	size_t count = candidates->left, choice = first;

	for (size_t turn = 0; turn ? error == -EEXIST : !error; turn++) {
		choice = (first + turn) % count;
		error = claim_port(run, dir, fiscope_nics_get(candidates, choice), turn / count);
	}
	if (error)
		say("ranks may not spread evenly over the NICs: cannot write in %s: %s", dir,
		    strerror(-error));
	free(dir);
	return choice;
}

static const struct fiscope_nic *pick(const struct run *run)
{
	int local_rank = run->launcher.local_rank;
	size_t choice = local_rank > 0 ? (size_t)local_rank % candidates->left : 0;

	if (candidates->left > 1 && !run->wraps_a_rank)
		say("%zu ports match, and the whole job gets %s port %u; to spread the ranks, put "
		    "'fiscope run' after the launcher",
		    candidates->left, candidates->ports[choice].name,
		    candidates->ports[choice].port);
	else if (candidates->left > 1 && (depends_on_binding || local_rank < 0))
		choice = least_claimed(run, choice);
	return fiscope_nics_get(candidates, choice);
}

static bool is_usable(const struct sockaddr *address)
{
	const struct sockaddr_in6 *six = (const void *)address;

	return address &&
	       (address->sa_family == AF_INET ||
		(address->sa_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&six->sin6_addr)));
}

static bool has_address(const char *netdev)
{
	struct ifaddrs *all;
	bool found = false;

	if (getifaddrs(&all))
		return false;
	for (const struct ifaddrs *one = all; one; one = one->ifa_next)
		found |= !strcmp(one->ifa_name, netdev) && is_usable(one->ifa_addr);
	freeifaddrs(all);
	return found;
}

/* verbs matches a device's name as a prefix, and has no setting for the port. */
static void warn_if_ambiguous(const struct fiscope_nic *nic)
{
	for (size_t i = 0; i < candidates->count; i++) {
		const struct fiscope_nic *other = &candidates->ports[i];

		if (other == nic || !nic_is_active(other) ||
		    strncasecmp(other->name, nic->name, strlen(nic->name)) != 0)
			continue;
		say("%s port %u has no network interface with an IP address, so libfabric cannot tell "
		    "it from %s port %u and may use either",
		    nic->name, nic->port, other->name, other->port);
		return;
	}
}

static int prepare(struct run *run, const struct run_option *options UNUSED)
{
	static const char *const by_device[] = { "FI_VERBS_DEVICE_NAME", "FI_EFA_IFACE",
						 "PSM3_NIC" };
	const struct fiscope_nic *nic;

	if (!candidates)
		return 0;
	nic = pick(run);
	for (size_t i = 0; i < ARRAY_SIZE(by_device); i++)
		run_export(run, by_device[i], nic->name);
	if (!strcmp(nic->link, "cxi"))
		run_export(run, "FI_CXI_DEVICE_NAME", nic->name);
	/* Naming an interface that has no address would leave verbs with no endpoints at all. */
	if (has_address(nic->netdev)) {
		run_export(run, "FI_VERBS_IFACE", nic->netdev);
		if (!getenv("FI_TCP_IFACE"))
			run_export(run, "FI_TCP_IFACE", nic->netdev);
	} else {
		warn_if_ambiguous(nic);
	}
	fiscope_nics_close(candidates);
	candidates = NULL;
	return 0;
}

RUN_STEP(.options = { { "nic", "FILTER",
			"spread the ranks over these RDMA ports; see fiscope nics" } },
	 .check = check, .prepare = prepare)

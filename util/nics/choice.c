/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/nics/choice.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/text/text.h"
#include "util/command/command.h"

struct fiscope_nics *nics_choose(const char *sysfs, const char *filter)
{
	struct fiscope_nics *nics;
	int result = fiscope_nics_open(sysfs, &nics);
	char *problem;

	if (result) {
		say("cannot read %s: %s", sysfs ? sysfs : NIC_SYSFS, strerror(-result));
		return NULL;
	}
	result = fiscope_nics_filter(nics, filter);
	if (result >= 0)
		return nics;
	problem = strdupa(fiscope_nics_error(nics));
	fiscope_nics_close(nics);
	if (result == -EINVAL)
		usage_error("bad NIC filter: %s", problem);
	say("%s", problem);
	return NULL;
}

struct formatted format_speed(uint32_t mbps)
{
	struct formatted result = { "unknown speed" };

	if (mbps)
		snprintf(result.text, sizeof(result.text), "%.10g Gb/s", mbps / 1000.0);
	return result;
}

void nics_explain_no_match(const struct fiscope_nics *nics)
{
	const struct fiscope_nic *nic;

	if (!fiscope_nics_removed(nics, 0)) {
		say("no RDMA port was found; load the NIC's driver, or make a Soft-RoCE device with "
		    "'rdma link add rxe0 type rxe netdev NETDEV'");
		return;
	}
	say("no RDMA port matches");
	for (size_t i = 0; (nic = fiscope_nics_removed(nics, i)); i++) {
		char node[32] = "unknown NUMA node";

		if (nic->numa >= 0)
			snprintf(node, sizeof(node), "NUMA node %d", nic->numa);
		say("  %s removed %s port %u (%s, %s, %s, %s)", nic->removed_by, nic->name,
		    nic->port, *nic->state ? nic->state : "unknown state",
		    format_speed(nic->mbps).text, *nic->link ? nic->link : "unknown link", node);
	}
}

static void explain_absence(const struct fiscope_nics *nics, const char *device, uint64_t port)
{
	struct suggestion suggestion = { .typed = device ? device : "" };
	const struct fiscope_nic *nic;

	for (size_t i = 0; (nic = fiscope_nics_get(nics, i)); i++)
		suggestion_offer(&suggestion, nic->name);
	if (!fiscope_nics_get(nics, 0))
		nics_explain_no_match(nics);
	else if (!device || (suggestion.best && !strcmp(suggestion.best, device)))
		say("%s has no port %u; see 'fiscope nics'", device ? device : "this machine",
		    (unsigned int)port);
	else if (suggestion.best)
		say("there is no RDMA device '%s'; did you mean '%s'?", device, suggestion.best);
	else
		say("there is no RDMA device '%s'; see 'fiscope nics'", device);
}

bool nics_find_port(struct fiscope_nic *found, const char *device, uint64_t port)
{
	struct fiscope_nics *nics = nics_choose(NULL, NULL);
	const struct fiscope_nic *nic, *best = NULL;

	if (!nics)
		return false;
	for (size_t i = 0; (nic = fiscope_nics_get(nics, i)); i++)
		if ((!device || !strcmp(nic->name, device)) && (!port || nic->port == port) &&
		    (!best || (!nic_is_active(best) && nic_is_active(nic))))
			best = nic;
	if (best)
		*found = *best;
	else
		explain_absence(nics, device, port);
	fiscope_nics_close(nics);
	return *found->name;
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Records the RDMA ports that the process's domains use, and the NIC that tcp leaves unused. */

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "prov/perf/parts.h"
#include "src/nic/scan.h"
#include "src/record/setup.h"
#include "src/system/system.h"
#include "src/text/text.h"

#define NODES NIC_SYSFS "/devices/system/node"
#define MAX_CPUS 8192

/* Returns whether a CPU list, such as "0-3,8-11", contains any CPU of the set. */
static bool lists_any(const char *list, const cpu_set_t *cpus, size_t size)
{
	for (char *end; *list; list = end + !!*end) {
		unsigned long cpu = strtoul(list, &end, 10);
		unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : cpu;

		for (; cpu <= last && cpu < size * CHAR_BIT; cpu++)
			if (CPU_ISSET_S(cpu, size, cpus))
				return true;
	}
	return false;
}

static uint64_t own_numa_nodes(void)
{
	cpu_set_t cpus[MAX_CPUS / CPU_SETSIZE];
	uint64_t nodes = 0;
	char list[4096];

	if (sched_getaffinity(0, sizeof(cpus), cpus))
		return 0;
	for (unsigned int node = 0; node < sizeof(nodes) * CHAR_BIT; node++)
		if (read_small_file(list, sizeof(list), NODES "/node%u/cpulist", node) > 0 &&
		    lists_any(list, cpus, sizeof(cpus)))
			nodes |= 1ULL << node;
	return nodes;
}

/*
 * Counts the active ports that have this port's link layer and are at least as fast, itself
 * included.
 */
static uint32_t count_alternatives(const struct fiscope_nic *nic, const struct fiscope_nic *nics,
				   size_t count)
{
	uint32_t alternatives = 0;

	for (size_t i = 0; i < count; i++)
		alternatives += nic_is_active(&nics[i]) && !strcmp(nics[i].link, nic->link) &&
				nics[i].mbps >= nic->mbps;
	return alternatives;
}

static void watch_port(const struct fiscope_nic *nic, uint32_t alternatives)
{
	struct record_port port = { .port = nic->port,
				    .numa_node = nic->numa,
				    .node_ports = alternatives };
	uint64_t key = block_key(BLOCK_PORT, nic->port, hash_bytes(nic->name, strlen(nic->name)));

	if (writer_find(key))
		return;
	TEXT_COPY(port.device, nic->name);
	TEXT_COPY(port.netdev, nic->netdev);
	port.process_nodes = own_numa_nodes();
	port_counters_begin(&port);
	writer_intern(key, NEW_BLOCK(BLOCK_PORT, port));
}

/* A domain does not say which of its device's ports it uses, but FI_VERBS_IFACE may. */
static void watch_device(const char *device)
{
	const char *interface = secure_getenv("FI_VERBS_IFACE");
	const struct fiscope_nic *chosen = NULL;
	struct fiscope_nic *nics;
	size_t count;

	nic_scan(NIC_SYSFS, &nics, &count);
	for (size_t i = 0; interface && *interface && i < count; i++)
		if (!strcmp(nics[i].name, device) && !strcmp(nics[i].netdev, interface))
			chosen = &nics[i];
	for (size_t i = 0; i < count; i++)
		if (chosen ? chosen == &nics[i] :
			     !strcmp(nics[i].name, device) && nic_is_active(&nics[i]))
			watch_port(&nics[i], count_alternatives(&nics[i], nics, count));
	free(nics);
}

static void add_unused_nic(const struct fiscope_nic *nic)
{
	struct record_unused_nic block = { .mbps = nic->mbps };
	char path[PATH_MAX], driver[PATH_MAX] = "";

	snprintf(path, sizeof(path), NIC_SYSFS NIC_DEVICES "/%s/device/driver", nic->name);
	if (readlink(path, driver, sizeof(driver) - 1) > 0)
		TEXT_COPY(block.driver, basename(driver));
	TEXT_COPY(block.link, nic->link);
	TEXT_COPY(block.device, nic->name);
	writer_append(NEW_BLOCK(BLOCK_UNUSED_NIC, block));
}

static void note_fastest_nic(void)
{
	static bool has_looked;
	const struct fiscope_nic *fastest = NULL;
	struct fiscope_nic *nics;
	size_t count;

	if (__atomic_exchange_n(&has_looked, true, __ATOMIC_RELAXED))
		return;
	nic_scan(NIC_SYSFS, &nics, &count);
	for (size_t i = 0; i < count; i++)
		if (nic_is_active(&nics[i]) && !nic_is_software(nics[i].name) &&
		    (!fastest || nics[i].mbps > fastest->mbps))
			fastest = &nics[i];
	if (fastest)
		add_unused_nic(fastest);
	free(nics);
}

/* A domain's name is a device's, perhaps with a suffix, as in "rxe0" or "rxe0-dgram". */
void ports_watch(const struct fiscope_obj *domain, const struct fi_info *info)
{
	char device[64], *suffix;

	if (provider_uses_sockets(domain->provider))
		note_fastest_nic();
	if (info && info->nic && info->nic->device_attr && info->nic->device_attr->name)
		TEXT_COPY(device, info->nic->device_attr->name);
	else
		TEXT_COPY(device, domain->domain);
	do {
		if (nic_exists(device)) {
			watch_device(device);
			return;
		}
		suffix = strrchr(device, '-');
		if (suffix)
			*suffix = '\0';
	} while (suffix);
}

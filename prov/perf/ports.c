/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The RDMA ports under the process's domains, and their counters in sysfs. */

#include <glob.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "prov/perf/perf.h"
#include "src/nic/scan.h"
#include "src/system.h"
#include "src/text.h"

#define DEVICES NIC_SYSFS NIC_DEVICES
#define NODES NIC_SYSFS "/devices/system/node"
#define MOST_CPUS 8192

static bool read_counter(const struct record_port_counter *counter, uint64_t *value)
{
	char text[32], *end;

	if (read_small_file(text, sizeof(text), DEVICES "/%s/ports/%u/%s", counter->device,
			    (unsigned int)counter->port, counter->name) <= 0)
		return false;
	*value = strtoull(text, &end, 10);
	return end != text;
}

static void watch_counters(const struct record_port *port, const char *port_dir)
{
	char pattern[PATH_MAX];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "%s/*counters/*", port_dir);
	if (glob(pattern, 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct record_port_counter counter = { .port = port->port };

		TEXT_COPY(counter.device, port->device);
		TEXT_COPY(counter.name, found.gl_pathv[i] + strlen(port_dir) + 1);
		/* lifespan is a setting, not a count. */
		if (!strcmp(counter.name, "hw_counters/lifespan") ||
		    !read_counter(&counter, &counter.first))
			continue;
		counter.last = counter.first;
		writer_append(DRAFT(BLOCK_PORT_COUNTER, counter));
	}
	globfree(&found);
}

/* The list reads "0-3,8-11". */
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
	cpu_set_t cpus[MOST_CPUS / CPU_SETSIZE];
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

/* A slower port, or one on another kind of network, is no alternative to this one. */
static uint32_t count_equals(const struct fiscope_nic *nic, const struct fiscope_nic *nics,
			     size_t count)
{
	uint32_t equals = 0;

	for (size_t i = 0; i < count; i++)
		equals += nic_is_active(&nics[i]) && !strcmp(nics[i].link, nic->link) &&
			  nics[i].mbps >= nic->mbps;
	return equals;
}

static void watch_port(const struct fiscope_nic *nic, uint32_t equals)
{
	struct record_port port = { .port = nic->port,
				    .numa_node = nic->numa,
				    .node_ports = equals };
	char dir[PATH_MAX];
	uint64_t key;

	snprintf(dir, sizeof(dir), DEVICES "/%s/ports/%u", nic->name, nic->port);
	key = block_key(BLOCK_PORT, 0, hash_bytes(dir, strlen(dir)));
	if (writer_find(key))
		return;
	TEXT_COPY(port.device, nic->name);
	port.process_nodes = own_numa_nodes();
	if (writer_intern(key, DRAFT(BLOCK_PORT, port)))
		watch_counters(&port, dir);
}

/* A domain does not say which of its device's ports it uses, but verbs may have been told. */
static void watch_device(const char *device)
{
	const char *interface = secure_getenv("FI_VERBS_IFACE");
	const struct fiscope_nic *told = NULL;
	struct fiscope_nic *nics;
	size_t count;

	nic_scan(NIC_SYSFS, &nics, &count);
	for (size_t i = 0; interface && *interface && i < count; i++)
		if (!strcmp(nics[i].name, device) && !strcmp(nics[i].netdev, interface))
			told = &nics[i];
	for (size_t i = 0; i < count; i++)
		if (told ? told == &nics[i] :
			   !strcmp(nics[i].name, device) && nic_is_active(&nics[i]))
			watch_port(&nics[i], count_equals(&nics[i], nics, count));
	free(nics);
}

/* A domain names a device, as "rxe0" or "rxe0-dgram". */
void ports_watch(const struct fiscope_obj *domain, const struct fi_info *info)
{
	char device[64], path[PATH_MAX], *suffix;

	if (info && info->nic && info->nic->device_attr && info->nic->device_attr->name)
		TEXT_COPY(device, info->nic->device_attr->name);
	else
		TEXT_COPY(device, domain->domain);
	do {
		snprintf(path, sizeof(path), DEVICES "/%s/ports", device);
		if (!access(path, F_OK)) {
			watch_device(device);
			return;
		}
		suffix = strrchr(device, '-');
		if (suffix)
			*suffix = '\0';
	} while (suffix);
}

void ports_refresh(void)
{
	RECORD_EACH (record_port_counter, counter, writer_header(), BLOCK_PORT_COUNTER) {
		uint64_t value;

		if (read_counter(counter, &value))
			STORE(((struct record_port_counter *)counter)->last, value);
	}
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The RDMA ports under the process's domains, and their counters in sysfs. */

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "prov/perf/perf.h"
#include "src/system.h"
#include "src/text.h"

#define DEVICES "/sys/class/infiniband"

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

static void watch_port(const char *device, const char *port_dir)
{
	struct record_port port = { .numa_node = -1 };
	uint64_t key = block_key(BLOCK_PORT, 0, hash_bytes(port_dir, strlen(port_dir)));

	TEXT_COPY(port.device, device);
	port.port = (uint32_t)strtoul(strrchr(port_dir, '/') + 1, NULL, 10);
	if (!writer_find(key) && writer_intern(key, DRAFT(BLOCK_PORT, port)))
		watch_counters(&port, port_dir);
}

/* A domain names a device, as "rxe0" or "rxe0-dgram", but not which of its ports is used. */
void ports_watch(const struct fiscope_obj *domain, const struct fi_info *info)
{
	char device[64], pattern[PATH_MAX], *suffix;
	glob_t found;

	if (info && info->nic && info->nic->device_attr && info->nic->device_attr->name)
		TEXT_COPY(device, info->nic->device_attr->name);
	else
		TEXT_COPY(device, domain->domain);
	text_make_file_name(device);
	do {
		snprintf(pattern, sizeof(pattern), DEVICES "/%s/ports/*", device);
		if (!glob(pattern, 0, NULL, &found)) {
			for (size_t i = 0; i < found.gl_pathc; i++)
				watch_port(device, found.gl_pathv[i]);
			globfree(&found);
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

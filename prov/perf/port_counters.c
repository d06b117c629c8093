/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Reads the counters of the process's ports. A reading can cost a firmware command, and the whole
 * host shares the counters, so only one process of the job reads each port. That process holds a
 * lease: a symbolic link to its pid, which it touches at each reading. This code runs on the ticker
 * thread, and so allocates nothing.
 */

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "prov/perf/parts.h"
#include "src/nic/counters.h"
#include "src/nic/scan.h"
#include "src/system/descriptor.h"
#include "src/system/sandbox.h"
#include "src/system/system.h"

#define PORT_DIR NIC_SYSFS NIC_DEVICES "/%.63s/ports/%u"
#define TELEMETRY_DIR "telemetry"
#define NETDEV_PREFIX "net/"
#define LEASE_S 12 /* A lease outlasts two intervals between readings. */

static bool read_counter(const struct record_port_counter *counter, uint64_t *value)
{
	char text[32], *end;

	if (!strncmp(counter->name, NETDEV_PREFIX, strlen(NETDEV_PREFIX)))
		read_small_file(text, sizeof(text), NIC_SYSFS "/class/%.95s", counter->name);
	else if (!strncmp(counter->name, TELEMETRY_DIR, strlen(TELEMETRY_DIR)))
		read_small_file(text, sizeof(text), NIC_SYSFS NIC_CXI_DEVICES "/%.63s/device/%.95s",
				counter->device, counter->name);
	else
		read_small_file(text, sizeof(text), PORT_DIR "/%.95s", counter->device,
				(unsigned int)counter->port, counter->name);
	*value = strtoull(text, &end, 10);
	return end != text;
}

static void add_counter(const struct record_port *port, const char *dir, const char *name)
{
	struct record_port_counter counter = { .port = port->port };

	snprintf(counter.device, sizeof(counter.device), "%.63s", port->device);
	snprintf(counter.name, sizeof(counter.name), "%s/%s", dir, name);
	if (nic_counter_kind(counter.name) == NIC_COUNTER_GAUGE ||
	    !read_counter(&counter, &counter.first))
		return;
	counter.last = counter.first;
	writer_append(NEW_BLOCK(BLOCK_PORT_COUNTER, counter));
}

static void add_directory(const struct record_port *port, const char *dir)
{
	struct directory counters = { 0 };
	char path[256];

	snprintf(path, sizeof(path), PORT_DIR "/%s", port->device, port->port, dir);
	counters.fd = fd_open(path, O_RDONLY | O_DIRECTORY);
	for (const char *name; (name = directory_next(&counters));)
		if (*name != '.')
			add_counter(port, dir, name);
}

/* Slingshot has over a thousand counters, each read as "VALUE@TIME". These ones show faults. */
static void add_telemetry(const struct record_port *port)
{
	static const char *const names[] = {
		"pct_sct_timeouts",	   "pct_spt_timeouts",	       "pct_tct_timeouts",
		"pct_retry_srb_requests",  "pct_no_tct_nacks",	       "pct_no_trs_nacks",
		"pct_no_mst_nacks",	   "lpe_net_match_priority_0", "lpe_net_match_overflow_0",
		"lpe_net_match_request_0", "hni_pcs_uncorrected_cw",   "hni_llr_tx_replay_event",
		"hni_llr_rx_replay_event",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		add_counter(port, TELEMETRY_DIR, names[i]);
}

static void read_port(struct record_port *port)
{
	char netdev[32];

	if (!__atomic_exchange_n(&port->has_counters, true, __ATOMIC_RELAXED)) {
		add_directory(port, "counters");
		add_directory(port, "hw_counters");
		add_telemetry(port);
		snprintf(netdev, sizeof(netdev), NETDEV_PREFIX "%.15s", port->netdev);
		if (*port->netdev)
			add_counter(port, netdev, "carrier_down_count");
		return;
	}
	WRITER_EACH (record_port_counter, counter, BLOCK_PORT_COUNTER) {
		uint64_t value;

		if (counter->port == port->port &&
		    !strncmp(counter->device, port->device, sizeof(port->device)) &&
		    read_counter(counter, &value))
			STORE(counter->last, value);
	}
}

/* The lease lies beside the live record, which is never on a network file system. */
static void name_lease(char path[PATH_MAX], const char *job_dir, const struct record_port *port)
{
	const struct record_header *header = writer_header();
	const char *local = header->local_path;
	const char *slash = memrchr(local, '/', strnlen(local, sizeof(header->local_path)));
	uint64_t key;

	snprintf(path, PATH_MAX, "%s %.64s %.64s %.63s %u", job_dir, header->host, header->job,
		 port->device, port->port);
	key = hash_bytes(path, strlen(path));
	snprintf(path, PATH_MAX, "%.*s/.port-%016llx",
		 (int)(slash ? (size_t)(slash - local) : strlen(job_dir)), slash ? local : job_dir,
		 (unsigned long long)key);
}

static bool has_expired(const char *path, pid_t holder)
{
	struct stat status;

	return holder <= 0 || (kill(holder, 0) && errno == ESRCH) || lstat(path, &status) ||
	       status.st_mtime + LEASE_S < time(NULL);
}

/*
 * Two processes may take an expired lease at once, which only costs an extra reading. A process
 * that cannot create the link reads too.
 */
static bool take_lease(const char *path)
{
	char own[16], holder[16] = "";

	snprintf(own, sizeof(own), "%d", getpid());
	if (readlink(path, holder, sizeof(holder) - 1) > 0) {
		if (!strcmp(holder, own)) {
			utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
			return true;
		}
		if (!has_expired(path, (pid_t)strtol(holder, NULL, 10)))
			return false;
		unlink(path);
	}
	return !symlink(own, path) || errno != EEXIST;
}

static void read_if_leased(struct record_port *port, bool keeps_lease)
{
	const char *job_dir = writer_saved_in();
	char lease[PATH_MAX];

	if (!job_dir)
		return;
	/* A lease needs system calls that libfabric never makes, and that a sandbox may forbid. */
	if (is_sandboxed()) {
		read_port(port);
		return;
	}
	name_lease(lease, job_dir, port);
	if (!take_lease(lease))
		return;
	/*
	 * The lease is released first, so that this reading covers any process that found it taken.
	 */
	if (!keeps_lease)
		unlink(lease);
	read_port(port);
}

void port_counters_begin(struct record_port *port)
{
	read_if_leased(port, true);
}

void port_counters_read(void)
{
	WRITER_EACH (record_port, port, BLOCK_PORT)
		read_if_leased(port, true);
}

void port_counters_read_last(void)
{
	WRITER_EACH (record_port, port, BLOCK_PORT)
		read_if_leased(port, false);
}

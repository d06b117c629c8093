/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which queue pairs are the job's own: those made by a process that uses the same rules. */

#include <stdlib.h>
#include <string.h>

#include "src/packet/node.h"
#include "src/packet/rules.h"
#include "src/system/system.h"

struct census {
	const struct packet_site *site;
	pid_t thread; /* the last one looked up */
	bool is_ours;
	bool overflows;
	struct packet_qps qps;
};

static pid_t process_of(pid_t thread)
{
	char status[512];
	const char *line;

	if (read_small_file(status, sizeof(status), "/proc/%d/status", thread) <= 0)
		return 0;
	line = strstr(status, "\nTgid:");
	return line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : 0;
}

static void consider(pid_t thread, uint32_t local, uint32_t remote, void *arg)
{
	struct census *census = arg;
	uint32_t number = census->site->direction == DIRECTION_INGRESS ? local : remote;

	if (thread != census->thread) {
		census->thread = thread;
		census->is_ours = thread && node_has_member(census->site->node,
							    node_set_group(census->site->id),
							    process_of(thread));
	}
	if (!census->is_ours || !number)
		return;
	for (size_t i = 0; i < census->qps.count; i++)
		if (census->qps.numbers[i] == number)
			return;
	if (census->qps.count < PACKET_QPS_MAX)
		census->qps.numbers[census->qps.count++] = number;
	else
		census->overflows = true;
}

bool site_follow_qps(struct packet_site *site)
{
	struct census census = { .site = site };
	const char *why;
	const struct packet_backend *tc = backend_load(site->owner->module_dir, BACKEND_TC, &why);
	int error = tc->each_qp(site->rdma_device, consider, &census);
	uint64_t digest;

	if (error)
		return packet_refuse(site, NULL, "cannot list the queue pairs: %s",
				     packet_strerror(-error));
	if (census.overflows)
		packet_add_error(site, NULL, "'own-qps' follows only the first %d queue pairs",
				 PACKET_QPS_MAX);
	digest = hash_bytes(census.qps.numbers, census.qps.count * sizeof(*census.qps.numbers));
	if (digest == site->qps_digest)
		return true;
	site->qps_digest = digest;
	return site->backend->limit(site, &census.qps);
}

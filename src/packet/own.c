/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the job's own queue pairs: those created by a process that uses the same rules. */

#include <stdlib.h>
#include <string.h>

#include "src/packet/node.h"
#include "src/packet/rules.h"
#include "src/system/system.h"

struct search {
	const struct packet_site *site;
	pid_t thread; /* is_ours holds the answer for the thread with this id. */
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
	struct search *search = arg;
	uint32_t number = search->site->direction == DIRECTION_INGRESS ? local : remote;

	if (thread != search->thread) {
		search->thread = thread;
		search->is_ours = thread && node_has_member(search->site->node,
							    node_set_group(search->site->id),
							    process_of(thread));
	}
	if (!search->is_ours || !number)
		return;
	for (size_t i = 0; i < search->qps.count; i++)
		if (search->qps.numbers[i] == number)
			return;
	if (search->qps.count < PACKET_QPS_MAX)
		search->qps.numbers[search->qps.count++] = number;
	else
		search->overflows = true;
}

bool site_follow_qps(struct packet_site *site)
{
	struct search search = { .site = site };
	const char *why;
	const struct packet_backend *tc = backend_load(site->owner->module_dir, BACKEND_TC, &why);
	int error = tc->each_qp(site->rdma_device, consider, &search);
	uint64_t digest;

	if (error)
		return packet_refuse(site, NULL, "cannot list the queue pairs: %s",
				     packet_strerror(-error));
	if (search.overflows)
		packet_add_error(site, NULL, "'own-qps' follows only the first %d queue pairs",
				 PACKET_QPS_MAX);
	digest = hash_bytes(search.qps.numbers, search.qps.count * sizeof(*search.qps.numbers));
	if (digest == site->qps_digest)
		return true;
	site->qps_digest = digest;
	return site->backend->limit(site, &search.qps);
}

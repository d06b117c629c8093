/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Selects the frames of one local QP. */

#include "src/netlink/qps.h"
#include "src/system/system.h"
#include "src/text/text.h"
#include "util/capture/capture.h"

#if HAVE_MNL
struct search {
	uint32_t local;
	uint32_t remote;
};

/* remote is 0 for a QP that is not connected yet. */
static void note_qp(pid_t thread UNUSED, uint32_t local, uint32_t remote, void *arg)
{
	struct search *search = arg;

	if (local == search->local && remote)
		search->remote = remote;
}

static uint32_t find_remote_qp(const struct request *request)
{
	struct search search = { request->qp, NO_QP };

	each_qp(request->nic.name, note_qp, &search);
	return search.remote;
}

#define WHY_UNKNOWN "the kernel knew of no such connected QP"
#else
static uint32_t find_remote_qp(const struct request *request UNUSED)
{
	return NO_QP;
}

#define WHY_UNKNOWN "this build cannot ask the kernel (it needs libmnl-dev)"
#endif

static bool is_sent_by_qp(struct qp_filter *filter, const struct wire_packet *packet, uint64_t time)
{
	if (packet->from_qp != NO_QP) {
		filter->sends_datagrams |= packet->from_qp == filter->request->qp;
		return packet->from_qp == filter->request->qp;
	}
	/* The kernel is asked again only for a frame that is newer than its last answer. */
	if (filter->remote_qp == NO_QP && time >= filter->asked_at) {
		filter->asked_at = clock_ns(CLOCK_REALTIME);
		filter->remote_qp = find_remote_qp(filter->request);
	}
	/* Two hosts may use the same QP number, so the peer's address is checked too. */
	return packet->to_qp == filter->remote_qp &&
	       (!filter->knows_peer || !memcmp(&packet->to, &filter->peer, sizeof(filter->peer)));
}

bool qp_filter_passes(struct qp_filter *filter, const struct wire_frame *frame)
{
	struct wire_packet packet;

	if (filter->request->qp == NO_QP)
		return true;
	if (!wire_parse(&packet, frame->bytes, frame->block.captured))
		return false;
	if (frame->block.direction == PCAPNG_OUT)
		return is_sent_by_qp(filter, &packet, frame->block.time);
	if (packet.to_qp != filter->request->qp)
		return false;
	filter->peer = packet.from;
	filter->knows_peer = true;
	return true;
}

void qp_filter_finish(const struct qp_filter *filter)
{
	if (filter->request->wants[PCAPNG_OUT] && filter->asked_at && filter->remote_qp == NO_QP &&
	    !filter->sends_datagrams)
		say("any frames that QP %u transmitted are left out, since its remote QP is unknown: "
		    "%s; name both with --qp LOCAL:REMOTE",
		    filter->request->qp, WHY_UNKNOWN);
}

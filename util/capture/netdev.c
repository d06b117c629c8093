/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Soft-RoCE's frames pass through its netdev, where libpcap captures them. */

#include <stdlib.h>

#include "src/text/text.h"
#include "util/capture/capture.h"

#if HAVE_PCAP
#include <linux/filter.h>
#include <pcap/pcap.h>
#include <sys/socket.h>

#define ROCE "udp dst port 4791"
/* In a pcap filter, each "vlan" shifts the terms that follow past one more tag. */
#define ROCE_UNDER_ANY_TAGS "(" ROCE " or (vlan and (" ROCE " or (vlan and " ROCE "))))"
/* The QP filter needs this many bytes, whatever the snap length is. */
#define LONGEST_HEADERS 128

struct netdev_source {
	struct source source;
	pcap_t *pcap;
	enum pcapng_direction direction;
};

static struct netdev_source *netdev_of(struct source *source)
{
	return CONTAINER_OF(source, struct netdev_source, source);
}

static int read_frame(struct source *source, struct wire_frame *frame)
{
	struct netdev_source *netdev = netdev_of(source);
	struct pcap_pkthdr *header;
	int result = pcap_next_ex(netdev->pcap, &header, &frame->bytes);

	if (result < 0) {
		say("the capture failed: %s", pcap_geterr(netdev->pcap));
		return -1;
	}
	if (result)
		frame->block = (struct pcapng_frame){
			.time = (uint64_t)header->ts.tv_sec * NS_PER_S +
				(uint64_t)header->ts.tv_usec,
			.captured = header->caplen,
			.len = header->len,
			.direction = netdev->direction,
		};
	return result;
}

static int attach(pcap_t *pcap, struct bpf_insn *instructions, unsigned int count)
{
	struct sock_fprog program = { (unsigned short)count, (void *)instructions };

	return setsockopt(pcap_fileno(pcap), SOL_SOCKET, SO_ATTACH_FILTER, &program,
			  sizeof(program));
}

static void stop_source(struct source *source)
{
	struct bpf_insn keep_nothing = BPF_STMT(BPF_RET | BPF_K, 0);

	attach(netdev_of(source)->pcap, &keep_nothing, 1);
}

static uint64_t count_dropped(struct source *source)
{
	struct pcap_stat stats;

	return pcap_stats(netdev_of(source)->pcap, &stats) ? PCAPNG_UNKNOWN : stats.ps_drop;
}

static void close_source(struct source *source)
{
	pcap_close(netdev_of(source)->pcap);
	free(netdev_of(source));
}

/*
 * The direction is part of the kernel's filter, so that each drop is counted once. We attach it
 * ourselves: pcap_setfilter() runs it again on the first frame, where the direction is not known,
 * and so loses that frame.
 */
static int set_filter(pcap_t *pcap, enum pcapng_direction direction)
{
	const char *text = direction == PCAPNG_IN ? "inbound and " ROCE_UNDER_ANY_TAGS :
						    "outbound and " ROCE_UNDER_ANY_TAGS;
	struct bpf_program program;
	int error = pcap_compile(pcap, &program, text, 1, PCAP_NETMASK_UNKNOWN);

	if (error)
		return error;
	error = attach(pcap, program.bf_insns, program.bf_len);
	pcap_freecode(&program);
	/* pcap_setdirection() covers the frames that were queued before the filter was attached. */
	return error ? PCAP_ERROR :
		       pcap_setdirection(pcap, direction == PCAPNG_IN ? PCAP_D_IN : PCAP_D_OUT);
}

static int activate(pcap_t *pcap, const struct request *request, enum pcapng_direction direction)
{
	char problem[PCAP_ERRBUF_SIZE];
	int error;

	pcap_set_snaplen(pcap, (int)max_u64(request->snap_len, LONGEST_HEADERS));
	pcap_set_buffer_size(pcap, (int)request->buffer_size);
	/* Frames that came in batches could not be merged in order with the other direction's. */
	pcap_set_immediate_mode(pcap, 1);
	if ((error = pcap_set_tstamp_precision(pcap, PCAP_TSTAMP_PRECISION_NANO)) ||
	    (error = pcap_activate(pcap)) < 0 || (error = set_filter(pcap, direction)))
		return error;
	return pcap_setnonblock(pcap, 1, problem);
}

static struct source *open_direction(const struct request *request, enum pcapng_direction direction)
{
	const char *name = request->nic.netdev;
	char problem[PCAP_ERRBUF_SIZE];
	pcap_t *pcap = pcap_create(name, problem);
	int error = pcap ? activate(pcap, request, direction) : PCAP_ERROR;
	struct netdev_source *netdev;

	if (!error) {
		netdev = must_calloc(1, sizeof(*netdev));
		*netdev = (struct netdev_source){
			{ pcap_get_selectable_fd(pcap), read_frame, stop_source, count_dropped,
			  close_source },
			pcap,
			direction,
		};
		return &netdev->source;
	}
	if (pcap)
		TEXT_COPY(problem,
			  *pcap_geterr(pcap) ? pcap_geterr(pcap) : pcap_statustostr(error));
	if (error == PCAP_ERROR_PERM_DENIED)
		say("capturing on %s " NEEDS_PRIVILEGE, name);
	else
		say("cannot capture what %s %s: %s", name,
		    direction == PCAPNG_IN ? "receives" : "transmits", problem);
	if (pcap)
		pcap_close(pcap);
	return NULL;
}

static size_t open_netdev(const struct request *request, struct source **sources)
{
	size_t count = 0;

	if (!*request->nic.netdev) {
		say("%s port %u has no Ethernet interface for libpcap; try --backend verbs",
		    request->nic.name, request->nic.port);
		return 0;
	}
	for (enum pcapng_direction direction = PCAPNG_IN; direction <= PCAPNG_OUT; direction++) {
		if (!request->wants[direction])
			continue;
		sources[count] = open_direction(request, direction);
		if (!sources[count]) {
			while (count)
				close_source(sources[--count]);
			return 0;
		}
		count++;
	}
	return count;
}
#else
static size_t open_netdev(const struct request *request UNUSED, struct source **sources UNUSED)
{
	say("this build cannot capture on Soft-RoCE: install libpcap-dev and build fiscope again");
	return 0;
}
#endif

const struct backend netdev_backend = { "pcap", "by the kernel", open_netdev };

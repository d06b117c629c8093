/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <arpa/inet.h>
#include <errno.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/ether.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <unistd.h>

#include "src/system/system.h"
#include "util/capture/wire.h"
#include "util/selftest/traffic.h"

#define BTH_SEND_ONLY 0x04

/*
 * The frame goes nowhere: no other port has its MAC address, and no router forwards its IP address.
 */
struct frame {
	struct ether_header ethernet;
	struct iphdr ip;
	struct udphdr udp;
	uint8_t opcode;
	uint8_t flags_and_partition[3];
	uint32_t qp;
	uint8_t sequence_payload_and_crc[16];
} __attribute__((packed));

static struct frame make_frame(const struct ether_addr *mac, uint32_t qp_number)
{
	struct frame frame = {
		.ethernet.ether_type = htons(ETHERTYPE_IP),
		.ip = { .version = 4,
			.ihl = sizeof(struct iphdr) / 4,
			.tot_len = htons(sizeof(frame) - offsetof(struct frame, ip)),
			.ttl = 1,
			.protocol = IPPROTO_UDP,
			.saddr = inet_addr(INJECTED_ADDRESS),
			.daddr = inet_addr(INJECTED_ADDRESS) },
		.udp = { .dest = htons(ROCE_UDP_PORT),
			 .len = htons(sizeof(frame) - offsetof(struct frame, udp)) },
		.opcode = BTH_SEND_ONLY,
		.qp = htonl(qp_number),
	};

	memcpy(frame.ethernet.ether_shost, mac, sizeof(*mac));
	memcpy(frame.ethernet.ether_dhost, mac, sizeof(*mac));
	return frame;
}

const char *inject_frames(const struct fiscope_nic *nic, uint32_t qp_number)
{
	struct sockaddr_ll out = { .sll_family = AF_PACKET,
				   .sll_protocol = htons(ETHERTYPE_IP),
				   .sll_ifindex = (int)if_nametoindex(nic->netdev) };
	struct ether_addr mac;
	struct frame frame;
	int fd, error = 0;
	char text[32];

	read_small_file(text, sizeof(text), NIC_SYSFS "/class/net/%s/address", nic->netdev);
	errno = ENODEV;
	if (!ether_aton_r(text, &mac))
		return "find the port's Ethernet address";
	frame = make_frame(&mac, qp_number);
	fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return "open a packet socket";
	for (int i = 0; i < TEST_FRAMES && !error; i++)
		if (sendto(fd, &frame, sizeof(frame), 0, (struct sockaddr *)&out, sizeof(out)) < 0)
			error = errno;
	close(fd);
	errno = error;
	return error ? "send a frame" : NULL;
}

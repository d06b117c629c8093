/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses the options of 'fiscope capture'. */

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/system/system.h"
#include "src/text/text.h"
#include "util/capture/capture.h"
#include "util/command/quantity.h"
#include "util/nics/choice.h"

#define DEFAULT_BUFFER (32 << 20)
#define SHORTEST_SNAP 14

enum { OPTION_DIRECTION = 256, OPTION_QP, OPTION_DURATION, OPTION_SIZE, OPTION_BACKEND };

const char capture_usage[] =
	"Usage: fiscope capture [OPTION...]\n\n"
	"Writes the wire frames of one RDMA port to a pcapng file, until a limit or Ctrl-C.\n\n"
	"  -d, --device NAME       the RDMA device (default: that of the first active port)\n"
	"  -p, --port N            its port (default: the first that is active)\n"
	"  -w, --output FILE       the file, or - for stdout (default: DEVICE.pcapng)\n"
	"  --direction tx|rx|both  (default: both)\n"
	"  --qp N[:REMOTE]         only frames to and from this local QP\n"
	"  -c, --count N           stop after N frames\n"
	"  --duration TIME         stop after this long, as in 10s, 500ms or 2m\n"
	"  --size BYTES            stop before the file outgrows this, as in 100M\n"
	"  -s, --snaplen BYTES     keep this much of each frame (default: all)\n"
	"  -B, --buffer BYTES      buffer for frames that are not written yet (default: 32M)\n"
	"  --backend pcap|verbs    (default: pcap on Soft-RoCE, verbs on other NICs)\n";

#define QUANTITY(option, ...) parse_quantity(option, optarg, (struct quantity){ __VA_ARGS__ })

static uint32_t parse_qp_number(const char *text, char **end)
{
	unsigned long number = strtoul(text, end, strncasecmp(text, "0x", 2) ? 10 : 16);

	return isdigit((unsigned char)*text) && number <= LARGEST_QP ? (uint32_t)number : NO_QP;
}

static void parse_qp(struct request *request, const char *text)
{
	char *end;
	bool valid;

	request->qp = parse_qp_number(text, &end);
	valid = request->qp != NO_QP;
	if (*end == ':') {
		request->remote_qp = parse_qp_number(end + 1, &end);
		valid &= request->remote_qp != NO_QP;
	}
	if (!valid || *end)
		usage_error("--qp takes a QP number up to 0xffffff, or LOCAL:REMOTE, not '%s'",
			    text);
}

static int parse_choice(const char *option, const char *choices)
{
	int place = text_list_find(choices, '|', optarg);

	if (place < 0)
		usage_error("--%s takes %s, not '%s'", option, choices, optarg);
	return place;
}

static void take_option(struct request *request, int option)
{
	enum { TX, RX };
	int choice;

	switch (option) {
	case 'w':
		request->path = optarg;
		break;
	case OPTION_DIRECTION:
		choice = parse_choice("direction", "tx|rx|both");
		request->wants[PCAPNG_OUT] = choice != RX;
		request->wants[PCAPNG_IN] = choice != TX;
		break;
	case OPTION_QP:
		parse_qp(request, optarg);
		break;
	case 'c':
		request->count = QUANTITY("count", "a number from 1", QUANTITY_COUNT, 1, INT64_MAX);
		break;
	case OPTION_DURATION:
		request->duration_ns = QUANTITY("duration", "a time such as 10s, 500ms or 2m",
						QUANTITY_NS, 1, INT64_MAX);
		break;
	case OPTION_SIZE:
		request->size = QUANTITY("size", "bytes from 1k, such as 100M", QUANTITY_BYTES,
					 1 << 10, INT64_MAX);
		break;
	case 's':
		request->snap_len =
			(uint32_t)min_u64(QUANTITY("snaplen", "bytes from 14", QUANTITY_BYTES,
						   SHORTEST_SNAP, INT64_MAX),
					  LONGEST_RDMA_FRAME);
		break;
	case 'B':
		request->buffer_size = QUANTITY("buffer", "bytes from 64k to 1G", QUANTITY_BYTES,
						64 << 10, 1 << 30);
		break;
	default:
		request->backend =
			parse_choice("backend", "pcap|verbs") ? &sniffer_backend : &netdev_backend;
	}
}

/* On any link but Ethernet, the raw-packet QP would be refused, or stay empty. */
static bool check_link(const struct fiscope_nic *nic)
{
	if (!strcmp(nic->link, "eth"))
		return true;
	if (!strcmp(nic->link, "ib"))
		say("%s port %u is InfiniBand, whose packets only the vendor's tool can capture: "
		    "use ibdump on a ConnectX, or opapacketcapture on Omni-Path",
		    nic->name, nic->port);
	else
		say("%s port %u is not a RoCE port, so there are no frames to capture", nic->name,
		    nic->port);
	say("FI_HOOK=sniff captures a job's messages on any link");
	return false;
}

static int choose_backend(struct request *request)
{
	const char *name = request->nic.name;
	char text[32];

	if (!check_link(&request->nic))
		return -1;
	read_small_file(text, sizeof(text), NIC_SYSFS NIC_DEVICES "/%s/node_type", name);
	if (strstr(text, "RNIC")) {
		say("%s is an iWARP device, whose traffic is TCP; capture it with tcpdump", name);
		return -1;
	}
	if (!request->backend)
		request->backend = nic_is_software(name) ? &netdev_backend : &sniffer_backend;
	return 0;
}

int capture_parse(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "device", required_argument, NULL, 'd' },
		{ "port", required_argument, NULL, 'p' },
		{ "output", required_argument, NULL, 'w' },
		{ "direction", required_argument, NULL, OPTION_DIRECTION },
		{ "qp", required_argument, NULL, OPTION_QP },
		{ "count", required_argument, NULL, 'c' },
		{ "duration", required_argument, NULL, OPTION_DURATION },
		{ "size", required_argument, NULL, OPTION_SIZE },
		{ "snaplen", required_argument, NULL, 's' },
		{ "buffer", required_argument, NULL, 'B' },
		{ "backend", required_argument, NULL, OPTION_BACKEND },
		{ 0 },
	};
	static char default_path[sizeof(request->nic.name) + sizeof(".pcapng")];
	const char *device = NULL;
	uint64_t port = 0;
	int option;

	*request = (struct request){
		.path = default_path,
		.wants = { [PCAPNG_IN] = true, [PCAPNG_OUT] = true },
		.qp = NO_QP,
		.remote_qp = NO_QP,
		.snap_len = LONGEST_RDMA_FRAME,
		.buffer_size = DEFAULT_BUFFER,
		.count = UINT64_MAX,
		.duration_ns = UINT64_MAX,
		.size = UINT64_MAX,
	};
	while ((option = next_option(argc, argv, "d:p:w:c:s:B:", options)) != -1) {
		if (option == 'd')
			device = optarg;
		else if (option == 'p')
			port = QUANTITY("port", "a number from 1 to 255", QUANTITY_COUNT, 1,
					UINT8_MAX);
		else
			take_option(request, option);
	}
	if (optind < argc)
		usage_error("unexpected '%s'; name the device with -d, and the file with -w",
			    argv[optind]);
	if (!strcmp(request->path, "-") && isatty(STDOUT_FILENO))
		usage_error("stdout is a terminal; pipe it to a reader, as in '| tshark -r -'");
	if (!nics_find_port(&request->nic, device, port))
		return -1;
	snprintf(default_path, sizeof(default_path), "%s.pcapng", request->nic.name);
	return choose_backend(request);
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_CAPTURE_CAPTURE_H
#define UTIL_CAPTURE_CAPTURE_H

#include "src/capture/pcapng.h"
#include "src/nic/scan.h"
#include "util/capture/wire.h"
#include "util/command/command.h"

/* This is RDMA's largest MTU plus every header that can surround it. */
#define LONGEST_RDMA_FRAME 4352
#define MAX_SOURCES 2
#define NEEDS_PRIVILEGE                                                                        \
	"needs the CAP_NET_RAW capability: run fiscope capture as root, or with sudo, or use " \
	"FI_HOOK=sniff, which needs no privilege"

struct backend;

struct request {
	struct fiscope_nic nic;
	const struct backend *backend;
	const char *path; /* "-" means stdout. */
	bool wants[PCAPNG_OUT + 1]; /* The index is an enum pcapng_direction. */
	uint32_t qp; /* NO_QP selects all. */
	uint32_t remote_qp; /* This is NO_QP unless given. */
	uint32_t snap_len;
	uint64_t buffer_size;
	/* These limits are UINT64_MAX if unset. */
	uint64_t count;
	uint64_t duration_ns;
	uint64_t size;
};

struct wire_frame {
	struct pcapng_frame block;
	const uint8_t *bytes; /* These are valid until the next read from the source. */
};

/* A source is one queue of frames. A back end embeds it in a structure of its own. */
struct source {
	int fd; /* This becomes readable when a frame may have come. */
	/* Returns 1 with a frame, 0 if none is waiting, or -1 after a message. */
	int (*read)(struct source *source, struct wire_frame *frame);
	/* Stops capturing. Frames that are already queued can still be read. */
	void (*stop)(struct source *source);
	/* Returns the number of frames lost so far, or PCAPNG_UNKNOWN. */
	uint64_t (*dropped)(struct source *source);
	void (*close)(struct source *source);
};

struct backend {
	const char *name;
	const char *drops_are; /* This completes the phrase "N dropped". */
	/* Returns how many sources it opened, or 0 after a message, with nothing left open. */
	size_t (*open)(const struct request *request, struct source **sources);
};

extern const struct backend netdev_backend, sniffer_backend;

/* capture_parse() returns nonzero, after a message, if there is no such port. */
extern const char capture_usage[];
int capture_parse(int argc, char **argv, struct request *request);

/* A connected QP's frames name only their destination, so the filter must find the remote QP. */
struct qp_filter {
	const struct request *request;
	uint32_t remote_qp;
	uint64_t asked_at;
	bool sends_datagrams;
	bool knows_peer;
	struct wire_address peer;
};

bool qp_filter_passes(struct qp_filter *filter, const struct wire_frame *frame);
/* Warns if transmitted frames had to be left out. */
void qp_filter_finish(const struct qp_filter *filter);

#endif

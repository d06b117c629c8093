/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_SETUP_H
#define SRC_RECORD_SETUP_H

/* The blocks that tell how a process was set up and started, and what its providers warned of. */

#include "src/record/format.h"
#include "src/text/text.h"

enum setting_status {
	SETTING_UNCHECKED, /* The process opened no domain, so libfabric was never asked. */
	SETTING_DEFINED, /* fi_getparams() lists it. */
	SETTING_UNDEFINED,
};

#define MOST_SETTINGS 256

/* An FI_ variable, as it was when first seen. A later block of the same name is a change. */
struct record_setting {
	struct block block;
	uint32_t status;
	char name[84];
	char value[];
};

enum queue { QUEUE_TRANSMIT, QUEUE_RECEIVE, QUEUE_COUNT };

static inline enum queue queue_of(unsigned int code)
{
	return fiscope_op_traits(code) & FISCOPE_RECV ? QUEUE_RECEIVE : QUEUE_TRANSMIT;
}

/* What fi_info promised for the first endpoint that the application opened in a domain. */
struct record_limits {
	struct block block;
	char provider[64]; /* as in its record_domain, like the next */
	char domain[112];
	uint64_t queue_size[QUEUE_COUNT];
	uint64_t queues[QUEUE_COUNT]; /* that are open */
	uint64_t most_queues[QUEUE_COUNT]; /* that were open at once */
	uint64_t inject_size;
	uint64_t max_message_size;
};

/* The most transfers that were seen pending at once, in the whole process. There is one. */
struct record_peaks {
	struct block block;
	uint64_t peak[QUEUE_COUNT];
	uint32_t stack[QUEUE_COUNT]; /* of a post that raised the number, or 0 */
};

/* Whether a domain's provider, such as "tcp;ofi_rxm", sends through the kernel's sockets. */
static inline bool provider_uses_sockets(const char *provider)
{
	static const char *const names[] = { "tcp", "sockets", "udp", "net" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_list_find(provider, ';', names[i]) == 0)
			return true;
	return false;
}

/* The fastest active RDMA hardware on the host, if the process opened a domain on sockets. */
struct record_unused_nic {
	struct block block;
	uint32_t mbps; /* 0 if unknown */
	char link[16]; /* as in struct fiscope_nic */
	char device[64];
	char driver[32]; /* of its PCI function; "" if unknown */
};

/* There is one. Its times are since 1970, and 0 until they happen. */
struct record_startup {
	struct block block;
	uint64_t process_began; /* to the kernel's clock tick; 0 if unknown */
	uint64_t libfabric_began; /* to load its providers, within its first call */
	uint64_t fabric_opened;
	uint64_t endpoint_opened;
	uint64_t first_transfer;
};

/* The warnings that came from one line of a provider's source. Times are since 1970. */
struct record_warning {
	uint64_t count; /* 0 if the entry is free, or is being filled */
	uint64_t first;
	uint64_t last;
	uint32_t site; /* of the MPI call during which the first came, or 0 */
	uint32_t line;
	char provider[24];
	char function[56];
	char text[400]; /* of the first */
};

#define WARNINGS_KEPT 32

/* There is one, unless FI_PERF_WARNINGS=0. A new kind replaces the one that came longest ago. */
struct record_warnings {
	struct block block;
	uint64_t lost; /* warnings that were replaced, or that met another being added */
	uint64_t unreachable; /* nonzero if this libfabric's calls of fi_log() could not be taken */
	uint64_t reserved[5];
	struct record_warning entries[WARNINGS_KEPT];
};

/*
 * A process may have no record until it opens a fabric. Until then, if it runs on the host of
 * 'fiscope run', it appends lines to the file that this variable names: "program\tNAME" when
 * libfabric starts, and "warning\tPROVIDER: TEXT" for each new warning.
 */
#define START_LOG_VARIABLE "FISCOPE_START_LOG"
#define START_LOG_LIMIT (64 << 10)

#endif

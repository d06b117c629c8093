/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RECORD_SETUP_H
#define SRC_RECORD_SETUP_H

/* This header defines the blocks for a process's settings, start-up and provider warnings. */

#include "src/record/format.h"
#include "src/text/text.h"

enum setting_status {
	SETTING_UNCHECKED, /* The process opened no domain, so libfabric was never asked. */
	SETTING_DEFINED, /* fi_getparams() lists the variable. */
	SETTING_UNDEFINED,
};

#define MAX_SETTINGS 256

/* This block holds an FI_ variable's value. A later block with the same name records a change. */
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

/* This block holds the limits in the fi_info of the application's first endpoint in a domain. */
struct record_limits {
	struct block block;
	char provider[64]; /* The provider and domain match a record_domain's names. */
	char domain[112];
	uint64_t queue_size[QUEUE_COUNT];
	uint64_t queues[QUEUE_COUNT]; /* This many queues are open now. */
	uint64_t most_queues[QUEUE_COUNT]; /* At most this many were open at once. */
	uint64_t inject_size;
	uint64_t max_message_size;
};

/* This single block holds the most transfers that were seen pending at once in the process. */
struct record_peaks {
	struct block block;
	uint64_t peak[QUEUE_COUNT];
	uint32_t stack[QUEUE_COUNT]; /* This is the stack of a post that raised the peak, or 0. */
};

/* Returns whether a provider, such as "tcp;ofi_rxm", sends through the kernel's sockets. */
static inline bool provider_uses_sockets(const char *provider)
{
	static const char *const names[] = { "tcp", "sockets", "udp", "net" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_list_find(provider, ';', names[i]) == 0)
			return true;
	return false;
}

/* This block names the host's fastest active RDMA NIC, if the process uses a sockets provider. */
struct record_unused_nic {
	struct block block;
	uint32_t mbps; /* The speed is 0 if unknown. */
	char link[16]; /* The link layer is spelt as in struct fiscope_nic. */
	char device[64];
	char driver[32]; /* This is the PCI function's driver, or empty if unknown. */
};

/* This single block holds the times of start-up, since 1970. Each is 0 until its step happens. */
struct record_startup {
	struct block block;
	uint64_t process_began; /* This is accurate to a kernel tick, and 0 if unknown. */
	uint64_t libfabric_began; /* libfabric began to load its providers at this time. */
	uint64_t fabric_opened;
	uint64_t endpoint_opened;
	uint64_t first_transfer;
};

/* An entry counts the warnings from one line of a provider's source. Times are since 1970. */
struct record_warning {
	uint64_t count; /* The count is 0 if the entry is free, or is being filled. */
	uint64_t first;
	uint64_t last;
	/* The first warning came during a call at the record_mpi_site with this id, or 0. */
	uint32_t site;
	uint32_t line;
	char provider[24];
	char function[56];
	char text[400]; /* This is the text of the first warning. */
};

#define WARNINGS_KEPT 32

/* A record has one such block, unless FI_PERF_WARNINGS=0. The least recent entry is evicted. */
struct record_warnings {
	struct block block;
	uint64_t lost; /* These warnings were evicted, or came while entries[] was locked. */
	/* This is nonzero if libfabric's fi_log() could not be intercepted. */
	uint64_t unreachable;
	uint64_t reserved[5];
	struct record_warning entries[WARNINGS_KEPT];
};

/*
 * A process may have no record until it opens a fabric. Until then, if it runs on the host of
 * 'fiscope run', it appends lines to the file that this variable names: "program\tNAME" when
 * libfabric starts, and "warning\tPROVIDER: TEXT" for each new warning.
 */
#define START_LOG_VARIABLE "FISCOPE_START_LOG"
#define START_LOG_NAME "fiscope-start-log" /* The file is a memfd with this name. */
#define START_LOG_LIMIT (64 << 10)

#endif

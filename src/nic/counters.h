/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_NIC_COUNTERS_H
#define SRC_NIC_COUNTERS_H

/* Classifies the files in a port's counters/ and hw_counters/, whichever driver named them. */

enum nic_counter_kind {
	NIC_COUNTER_EVENTS,
	NIC_COUNTER_GAUGE, /* The value is a level or a setting, and not a count. */
	NIC_COUNTER_BYTES,
	NIC_COUNTER_WORDS, /* The unit is four bytes. */
	NIC_COUNTER_NO_BUFFER, /* Packets arrived while no receive was posted. */
	NIC_COUNTER_TIMEOUT, /* Slingshot packets got no answer in time. */
	NIC_COUNTER_RESENT, /* Packets were retransmitted for another reason. */
};

/* The name includes its directory, as in "hw_counters/rcvd_rnr_err". */
enum nic_counter_kind nic_counter_kind(const char *name);

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_NIC_COUNTERS_H
#define SRC_NIC_COUNTERS_H

/* What the files in a port's counters/ and hw_counters/ mean, whichever driver named them. */

enum nic_counter_kind {
	NIC_COUNTER_EVENTS,
	NIC_COUNTER_GAUGE, /* a level or a setting, whose change is no count of anything */
	NIC_COUNTER_BYTES,
	NIC_COUNTER_WORDS, /* of four bytes */
	NIC_COUNTER_NO_BUFFER, /* packets that found no receive posted */
	NIC_COUNTER_TIMEOUT, /* Slingshot's packets that got no answer in time */
	NIC_COUNTER_RESENT, /* other signs that packets were sent again */
};

/* The name is as "hw_counters/rcvd_rnr_err". */
enum nic_counter_kind nic_counter_kind(const char *name);

#endif

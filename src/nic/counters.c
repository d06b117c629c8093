/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/nic/counters.h"

#include <string.h>

#include "src/base/base.h"

/* The first row whose text occurs in the name, ignoring letter case, decides its kind. */
static const struct {
	const char *text;
	enum nic_counter_kind kind;
} kinds[] = {
	{ "/lifespan", NIC_COUNTER_GAUGE },
	/* bnxt_re counts its objects in active_* and watermark_*. */
	{ "/active_", NIC_COUNTER_GAUGE },
	{ "/watermark_", NIC_COUNTER_GAUGE },
	{ "/port_xmit_data", NIC_COUNTER_WORDS },
	{ "/port_rcv_data", NIC_COUNTER_WORDS },
	{ "/TxWords", NIC_COUNTER_WORDS }, /* TxWords and RxWords are hfi1's. */
	{ "/RxWords", NIC_COUNTER_WORDS },
	{ "/pct_sct_timeouts", NIC_COUNTER_TIMEOUT }, /* The pct_ counters are Slingshot's. */
	{ "/pct_spt_timeouts", NIC_COUNTER_TIMEOUT },
	/* Slingshot's other retry counters also rise when a NIC is only busy. */
	{ "/pct_", NIC_COUNTER_EVENTS },
	{ "bytes", NIC_COUNTER_BYTES }, /* This includes EFA's retrans_bytes. */
	{ "Octets", NIC_COUNTER_BYTES }, /* This is irdma's spelling. */
	{ "rnr", NIC_COUNTER_NO_BUFFER }, /* This includes hfi1's RnrNak. */
	{ "out_of_buffer", NIC_COUNTER_NO_BUFFER },
	{ "retry", NIC_COUNTER_RESENT },
	{ "retries", NIC_COUNTER_RESENT },
	{ "retrans", NIC_COUNTER_RESENT }, /* This includes irdma's tcpRetransSegs. */
	{ "seq_err", NIC_COUNTER_RESENT },
	{ "out_of_seq", NIC_COUNTER_RESENT },
	{ "ack_timeout", NIC_COUNTER_RESENT },
	{ "duplicate_request", NIC_COUNTER_RESENT },
	{ "/RcResend", NIC_COUNTER_RESENT }, /* RcResend, RcTimeOut and SeqNak are hfi1's. */
	{ "/RcTimeOut", NIC_COUNTER_RESENT },
	{ "SeqNak", NIC_COUNTER_RESENT },
};

enum nic_counter_kind nic_counter_kind(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (strcasestr(name, kinds[i].text))
			return kinds[i].kind;
	return NIC_COUNTER_EVENTS;
}

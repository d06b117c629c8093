/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "src/nic/counters.h"

#include <string.h>

#include "src/base/base.h"

/* The first row whose text is in a name decides, in either case. */
static const struct {
	const char *text;
	enum nic_counter_kind kind;
} kinds[] = {
	{ "/lifespan", NIC_COUNTER_GAUGE },
	{ "/active_", NIC_COUNTER_GAUGE }, /* bnxt_re's objects, like the next */
	{ "/watermark_", NIC_COUNTER_GAUGE },
	{ "/port_xmit_data", NIC_COUNTER_WORDS },
	{ "/port_rcv_data", NIC_COUNTER_WORDS },
	{ "/TxWords", NIC_COUNTER_WORDS }, /* hfi1, like the next */
	{ "/RxWords", NIC_COUNTER_WORDS },
	{ "/pct_sct_timeouts", NIC_COUNTER_TIMEOUT }, /* Slingshot, like the next two */
	{ "/pct_spt_timeouts", NIC_COUNTER_TIMEOUT },
	{ "/pct_", NIC_COUNTER_EVENTS }, /* Its retry handler also runs when a NIC is only busy. */
	{ "bytes", NIC_COUNTER_BYTES }, /* EFA's retrans_bytes too */
	{ "Octets", NIC_COUNTER_BYTES }, /* irdma */
	{ "rnr", NIC_COUNTER_NO_BUFFER }, /* hfi1's RnrNak too */
	{ "out_of_buffer", NIC_COUNTER_NO_BUFFER },
	{ "retry", NIC_COUNTER_RESENT },
	{ "retries", NIC_COUNTER_RESENT },
	{ "retrans", NIC_COUNTER_RESENT }, /* irdma's tcpRetransSegs too */
	{ "seq_err", NIC_COUNTER_RESENT },
	{ "out_of_seq", NIC_COUNTER_RESENT },
	{ "ack_timeout", NIC_COUNTER_RESENT },
	{ "duplicate_request", NIC_COUNTER_RESENT },
	{ "/RcResend", NIC_COUNTER_RESENT }, /* hfi1, like the rest */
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

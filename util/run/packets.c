/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* However the job ended, its rules on packets are removed before 'fiscope run' returns. */

#include "util/rules/packets.h"
#include "util/run/run.h"

static void finish(struct run *run)
{
	packets_clear_job(run->dir);
}

RUN_STEP(.finish = finish)

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_ANALYSIS_UNRECEIVED_TAGS_H
#define UTIL_ANALYSIS_UNRECEIVED_TAGS_H

#include "util/analysis/balance.h"

/* Works out the tags of a shortfall's messages. total is the sum of the senders' accounts. */
void unreceived_tags_find(const struct job *job, struct shortfall *shortfall,
			  const struct account *total, const struct account *senders,
			  size_t sender_count);

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_NICS_CHOICE_H
#define UTIL_NICS_CHOICE_H

/* What the commands that take a NIC filter share. */

#include "src/nic/scan.h"
#include "src/text/units.h"

/* NULL, after a message, on failure. A bad filter is wrong usage. */
struct fiscope_nics *nics_choose(const char *sysfs, const char *filter);
/* Says which term removed which port. */
void nics_explain_no_match(const struct fiscope_nics *nics);

struct words words_of_speed(uint32_t mbps); /* "2.5 Gb/s" */
/* The first active port, of the device and with the number if given. False after a message. */
bool nics_find_port(struct fiscope_nic *found, const char *device, uint64_t port);

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_NICS_CHOICE_H
#define UTIL_NICS_CHOICE_H

/* The commands that take a NIC filter share these functions. */

#include "src/nic/scan.h"
#include "src/text/units.h"

/* Returns NULL after a message on failure. A bad filter exits with a usage error. */
struct fiscope_nics *nics_choose(const char *sysfs, const char *filter);
/* Prints which term of the filter removed each port. */
void nics_explain_no_match(const struct fiscope_nics *nics);

struct formatted format_speed(uint32_t mbps); /* An example is "2.5 Gb/s". */
/* Finds a port, an active one if possible, by optional device and number. It prints any error. */
bool nics_find_port(struct fiscope_nic *found, const char *device, uint64_t port);

#endif

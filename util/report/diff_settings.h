/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_REPORT_DIFF_SETTINGS_H
#define UTIL_REPORT_DIFF_SETTINGS_H

#include "util/table/table.h"

/* The FI_ variables that differ between two runs. Its source is an array of the two reports. */
extern const struct table setting_changes_table;

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_DOCTOR_CHECKS_H
#define UTIL_DOCTOR_CHECKS_H

/* Each check prints its results with doctor_report(). */

#include "util/system/probe.h"

/* probe comes from probe_domains(). */
void check_libfabric(const struct fabric_probe *probe);
void check_variables(const struct fabric_probe *probe);
void check_machine(void);
void check_mpi(void);

#endif

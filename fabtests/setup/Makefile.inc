# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
check_PROGRAMS += fabtests/setup/cases
# A call in tail position leaves no frame, and so no line to name.
fabtests_setup_cases_CFLAGS = $(AM_CFLAGS) -fno-optimize-sibling-calls
fabtests_setup_cases_LDADD = $(RIG_LIBS)

check_PROGRAMS += fabtests/setup/transports
fabtests_setup_transports_LDADD = $(RIG_LIBS)

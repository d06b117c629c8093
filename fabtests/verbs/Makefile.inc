# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
check_PROGRAMS += fabtests/verbs/wire
fabtests_verbs_wire_LDADD = $(RIG_LIBS)

# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
check_PROGRAMS += fabtests/diagnose/ailments
fabtests_diagnose_ailments_LDADD = $(RIG_LIBS)

# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
check_PROGRAMS += fabtests/host/cases fabtests/host/interrupted fabtests/host/sandbox
fabtests_host_cases_LDADD = $(RIG_LIBS) -lpthread
fabtests_host_interrupted_LDADD = $(RIG_LIBS) -ldl

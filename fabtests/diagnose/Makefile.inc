# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
check_PROGRAMS += fabtests/diagnose/misuse
fabtests_diagnose_misuse_LDADD = $(RIG_LIBS)

check_PROGRAMS += fabtests/diagnose/fabric_faults
# A call in tail position leaves no frame, and so no line to name.
fabtests_diagnose_fabric_faults_CFLAGS = $(AM_CFLAGS) -fno-optimize-sibling-calls
fabtests_diagnose_fabric_faults_LDADD = $(RIG_LIBS)

check_PROGRAMS += fabtests/diagnose/wait_graph_properties
fabtests_diagnose_wait_graph_properties_LDADD = libreport.la $(HELPER_LIBS)

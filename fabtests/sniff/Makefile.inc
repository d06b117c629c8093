# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
check_PROGRAMS += fabtests/sniff/cases
fabtests_sniff_cases_LDADD = $(RIG_LIBS)

check_LTLIBRARIES += fabtests/sniff/faults.la
fabtests_sniff_faults_la_LDFLAGS = $(TEST_PLUGIN_LDFLAGS)

if HAVE_VERBS
check_LTLIBRARIES += fabtests/sniff/strict_verbs.la
fabtests_sniff_strict_verbs_la_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
fabtests_sniff_strict_verbs_la_LDFLAGS = $(TEST_PLUGIN_LDFLAGS)
endif

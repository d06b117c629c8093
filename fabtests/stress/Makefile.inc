# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
check_PROGRAMS += fabtests/stress/backlog fabtests/stress/cycles fabtests/stress/peers \
	fabtests/stress/threads
fabtests_stress_backlog_LDADD = $(RIG_LIBS)
fabtests_stress_cycles_LDADD = $(RIG_LIBS)
fabtests_stress_peers_LDADD = $(RIG_LIBS)
fabtests_stress_threads_LDADD = $(RIG_LIBS) -lpthread

check_LTLIBRARIES += fabtests/stress/failing_alloc.la
fabtests_stress_failing_alloc_la_LDFLAGS = $(TEST_PLUGIN_LDFLAGS)

# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
check_PROGRAMS += fabtests/core/churn fabtests/core/escapes fabtests/core/linger
fabtests_core_escapes_LDADD = $(RIG_LIBS)
fabtests_core_linger_LDADD = $(RIG_LIBS)
fabtests_core_churn_LDADD = $(RIG_LIBS)

check_LTLIBRARIES += fabtests/core/libsubscriber-fi.la
fabtests_core_libsubscriber_fi_la_SOURCES = fabtests/core/subscriber.c
fabtests_core_libsubscriber_fi_la_LIBADD = libfiscope.la
fabtests_core_libsubscriber_fi_la_LDFLAGS = $(TEST_PLUGIN_LDFLAGS) -Wl,-z,nodelete

check_LTLIBRARIES += fabtests/core/libalternating-fi.la
fabtests_core_libalternating_fi_la_SOURCES = fabtests/core/alternating.c
fabtests_core_libalternating_fi_la_LIBADD = libfiscope.la
fabtests_core_libalternating_fi_la_LDFLAGS = $(TEST_PLUGIN_LDFLAGS) -Wl,-z,nodelete

check_LTLIBRARIES += fabtests/core/liblate-fi.la
fabtests_core_liblate_fi_la_SOURCES = fabtests/core/late.c
fabtests_core_liblate_fi_la_LIBADD = libfiscope.la
fabtests_core_liblate_fi_la_LDFLAGS = $(TEST_PLUGIN_LDFLAGS) -Wl,-z,nodelete

check_PROGRAMS += fabtests/core/dies_posting
fabtests_core_dies_posting_LDADD = $(RIG_LIBS)

check_PROGRAMS += fabtests/core/holder
check_LTLIBRARIES += fabtests/core/traffic.la
fabtests_core_traffic_la_SOURCES = fabtests/common/traffic.c
fabtests_core_traffic_la_CFLAGS = $(AM_CFLAGS) -fvisibility=default
fabtests_core_traffic_la_LIBADD = $(RIG_LIBS)
fabtests_core_traffic_la_LDFLAGS = $(TEST_PLUGIN_LDFLAGS)

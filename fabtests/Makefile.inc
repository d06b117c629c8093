# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
check_LTLIBRARIES += fabtests/librig.la
fabtests_librig_la_SOURCES = fabtests/common/rig.c fabtests/common/rig.h

check_PROGRAMS += fabtests/common/traffic
fabtests_common_traffic_LDADD = $(RIG_LIBS)

check_PROGRAMS += fabtests/bench/loop fabtests/bench/footprint
fabtests_bench_loop_LDADD = $(RIG_LIBS)
fabtests_bench_loop_LDFLAGS = -export-dynamic
fabtests_bench_footprint_LDADD = $(RIG_LIBS)

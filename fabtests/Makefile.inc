# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
check_LTLIBRARIES += fabtests/librig.la
fabtests_librig_la_SOURCES = fabtests/common/rig.c fabtests/common/rig.h

check_PROGRAMS += fabtests/common/traffic
fabtests_common_traffic_LDADD = $(RIG_LIBS)

check_LTLIBRARIES += fabtests/bench/libworkloads.la
fabtests_bench_libworkloads_la_SOURCES = fabtests/bench/workloads.c fabtests/bench/workloads.h \
	fabtests/bench/pin.h

check_PROGRAMS += fabtests/bench/footprint fabtests/bench/loop fabtests/bench/noise
fabtests_bench_loop_LDADD = fabtests/bench/libworkloads.la $(RIG_LIBS)
fabtests_bench_noise_LDADD = fabtests/bench/libworkloads.la $(RIG_LIBS)
fabtests_bench_footprint_LDADD = $(RIG_LIBS)

check_PROGRAMS += fabtests/slow/server
fabtests_slow_server_LDADD = $(RIG_LIBS)

check_PROGRAMS += fabtests/perf/forks
fabtests_perf_forks_LDADD = $(RIG_LIBS)

check_PROGRAMS += fabtests/sampling/hazards fabtests/sampling/paced
fabtests_sampling_hazards_LDADD = $(RIG_LIBS)
fabtests_sampling_paced_LDADD = $(RIG_LIBS)
check_LTLIBRARIES += fabtests/sampling/stepped_clock.la
fabtests_sampling_stepped_clock_la_LDFLAGS = $(TEST_PLUGIN_LDFLAGS)

check_LTLIBRARIES += fabtests/perf/soft_pmu.la
fabtests_perf_soft_pmu_la_LDFLAGS = $(TEST_PLUGIN_LDFLAGS)

if HAVE_CMOCKA
check_PROGRAMS += fabtests/unit/common
TESTS += fabtests/unit/common
fabtests_unit_common_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
fabtests_unit_common_LDADD = libcommon.la $(CMOCKA_LIBS)
check_PROGRAMS += fabtests/unit/secrets
TESTS += fabtests/unit/secrets
fabtests_unit_secrets_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
fabtests_unit_secrets_LDADD = libcommon.la $(CMOCKA_LIBS)
endif

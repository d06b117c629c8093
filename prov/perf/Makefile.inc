# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
hook_LTLIBRARIES += libperf-fi.la
libperf_fi_la_SOURCES = $(LOADER_SOURCES)
libperf_fi_la_CPPFLAGS = $(AM_CPPFLAGS) -DHOOK_NAME='"perf"'
libperf_fi_la_LIBADD = $(LOADER_LIBS)
libperf_fi_la_LDFLAGS = $(PLUGIN_LDFLAGS)

module_LTLIBRARIES += perf.la
perf_la_SOURCES = \
	prov/perf/activity.c \
	prov/perf/awaited.c \
	prov/perf/awaited.h \
	prov/perf/binding.c \
	prov/perf/budget.h \
	prov/perf/call_time.c \
	prov/perf/call_time.h \
	prov/perf/counter_times.c \
	prov/perf/counts.c \
	prov/perf/cpu_wait.c \
	prov/perf/ending.c \
	prov/perf/failure_context.c \
	prov/perf/failures.c \
	prov/perf/growth.c \
	prov/perf/identity.c \
	prov/perf/limits.c \
	prov/perf/mapping.c \
	prov/perf/mapping.h \
	prov/perf/local_work.c \
	prov/perf/memory.c \
	prov/perf/modules.c \
	prov/perf/modules.h \
	prov/perf/mpi.c \
	prov/perf/notes.c \
	prov/perf/pauses.c \
	prov/perf/pauses.h \
	prov/perf/peaks.c \
	prov/perf/peers.c \
	prov/perf/peers.h \
	prov/perf/perf.c \
	prov/perf/parts.h \
	prov/perf/pmu.c \
	prov/perf/polling.c \
	prov/perf/port_counters.c \
	prov/perf/ports.c \
	prov/perf/profile.c \
	prov/perf/profile.h \
	prov/perf/publish.c \
	prov/perf/publish.h \
	prov/perf/rails.c \
	prov/perf/rules.c \
	prov/perf/series.c \
	prov/perf/series.h \
	prov/perf/setup.c \
	prov/perf/setup_parts.h \
	prov/perf/stack_bounds.c \
	prov/perf/stack_bounds.h \
	prov/perf/stacks.c \
	prov/perf/stacks.h \
	prov/perf/startup.c \
	prov/perf/summary.c \
	prov/perf/symptoms.c \
	prov/perf/symptom_parts.h \
	prov/perf/ticks.c \
	prov/perf/ticks.h \
	prov/perf/times.c \
	prov/perf/unwind.c \
	prov/perf/unwind.h \
	prov/perf/user_threads.c \
	prov/perf/user_threads.h \
	prov/perf/variables.c \
	prov/perf/waits.c \
	prov/perf/warnings.c \
	prov/perf/writer.c \
	prov/perf/writer.h
perf_la_LIBADD = librecord.la libfiscope.la libcommon.la
perf_la_LDFLAGS = $(PLUGIN_LDFLAGS) -Wc,-static-libgcc

dist_man_MANS += man/fiscope-record.5

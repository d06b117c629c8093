# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
hook_LTLIBRARIES += libperf-fi.la
libperf_fi_la_SOURCES = $(LOADER_SOURCES)
libperf_fi_la_CPPFLAGS = $(AM_CPPFLAGS) -DHOOK_NAME='"perf"'
libperf_fi_la_LIBADD = $(LOADER_LIBS)
libperf_fi_la_LDFLAGS = $(PLUGIN_LDFLAGS)

module_LTLIBRARIES += perf.la
perf_la_SOURCES = \
	prov/perf/counts.c \
	prov/perf/failures.c \
	prov/perf/identity.c \
	prov/perf/memory.c \
	prov/perf/notes.c \
	prov/perf/perf.c \
	prov/perf/perf.h \
	prov/perf/pmu.c \
	prov/perf/polling.c \
	prov/perf/ports.c \
	prov/perf/publish.c \
	prov/perf/publish.h \
	prov/perf/rules.c \
	prov/perf/summary.c \
	prov/perf/times.c \
	prov/perf/writer.c \
	prov/perf/writer.h
perf_la_LIBADD = librecord.la $(MODULE_LIBS)
perf_la_LDFLAGS = $(PLUGIN_LDFLAGS)

dist_man_MANS += man/fiscope-record.5

# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
include fabtests/mock/Makefile.inc

check_PROGRAMS += fabtests/functional/delays
fabtests_functional_delays_LDADD = $(RIG_LIBS) -lm
fabtests_functional_delays_LDFLAGS = $(AM_LDFLAGS) -Wl,--export-dynamic-symbol=clock_gettime

check_PROGRAMS += fabtests/functional/scenarios
fabtests_functional_scenarios_SOURCES = \
	fabtests/functional/arguments.c \
	fabtests/functional/completions.c \
	fabtests/functional/connections.c \
	fabtests/functional/contexts.c \
	fabtests/functional/objects.c \
	fabtests/functional/quirks.c \
	fabtests/functional/scenario.c \
	fabtests/functional/scenario.h \
	fabtests/functional/scripted.c \
	fabtests/functional/sent_call.c \
	fabtests/functional/sent_call.h
fabtests_functional_scenarios_LDADD = $(RIG_LIBS)

check_LTLIBRARIES += fabtests/functional/libspy-fi.la fabtests/functional/libmole-fi.la
fabtests_functional_libspy_fi_la_SOURCES = fabtests/functional/spy.c
fabtests_functional_libspy_fi_la_CPPFLAGS = $(AM_CPPFLAGS) -DHOOK_NAME='"spy"'
fabtests_functional_libspy_fi_la_LIBADD = libfiscope.la
fabtests_functional_libspy_fi_la_LDFLAGS = $(TEST_PLUGIN_LDFLAGS) -Wl,-z,nodelete
fabtests_functional_libmole_fi_la_SOURCES = fabtests/functional/spy.c
fabtests_functional_libmole_fi_la_CPPFLAGS = $(AM_CPPFLAGS) -DHOOK_NAME='"mole"'
fabtests_functional_libmole_fi_la_LIBADD = libfiscope.la
fabtests_functional_libmole_fi_la_LDFLAGS = $(TEST_PLUGIN_LDFLAGS) -Wl,-z,nodelete

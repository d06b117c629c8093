# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
hook_LTLIBRARIES += libtrace-fi.la
libtrace_fi_la_SOURCES = $(LOADER_SOURCES)
libtrace_fi_la_CPPFLAGS = $(AM_CPPFLAGS) -DHOOK_NAME='"trace"'
libtrace_fi_la_LIBADD = $(LOADER_LIBS)
libtrace_fi_la_LDFLAGS = $(PLUGIN_LDFLAGS)

module_LTLIBRARIES += trace.la
trace_la_SOURCES = \
	prov/trace/log.c \
	prov/trace/refusals.c \
	prov/trace/subscription.c \
	prov/trace/subscription.h \
	prov/trace/trace.c \
	prov/trace/parts.h
trace_la_LIBADD = $(MODULE_LIBS)
if HAVE_LTTNG
trace_la_LIBADD += $(LTTNG_LIBS) -llttng-ust-tracepoint
trace_la_SOURCES += \
	prov/trace/events.c \
	prov/trace/fields.h \
	prov/trace/fork.c \
	prov/trace/last_thread.c \
	prov/trace/library.c \
	prov/trace/library.h \
	prov/trace/state.c \
	prov/trace/tracepoints.c \
	prov/trace/tracepoints.h \
	prov/trace/ust.h
else
trace_la_SOURCES += prov/trace/without_lttng.c
endif
trace_la_CPPFLAGS = $(AM_CPPFLAGS) $(LTTNG_CFLAGS)
trace_la_LDFLAGS = $(PLUGIN_LDFLAGS)

fiscope_SOURCES += \
	util/run/trace.c \
	util/run/trace.h \
	util/run/trace_daemon.c \
	util/run/trace_lttng.c \
	util/run/trace_session.c \
	util/run/trace_share.c

dist_man_MANS += man/fiscope-trace.7

check_PROGRAMS += fabtests/trace/scenes
fabtests_trace_scenes_LDADD = $(RIG_LIBS)

include util/timeline/Makefile.inc

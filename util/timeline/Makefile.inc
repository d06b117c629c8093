# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
dist_man_MANS += man/fiscope-timeline.1
helper_PROGRAMS += fiscope-timeline
fiscope_timeline_CPPFLAGS = $(AM_CPPFLAGS) $(BABELTRACE_CFLAGS)
fiscope_timeline_LDADD = libreport.la libnicscan.la $(HELPER_LIBS) $(BABELTRACE_LIBS)
fiscope_timeline_SOURCES = util/timeline/timeline.c
if HAVE_BABELTRACE
fiscope_timeline_SOURCES += \
	util/timeline/arrows.c \
	util/timeline/event.c \
	util/timeline/event.h \
	util/timeline/output.c \
	util/timeline/processes.c \
	util/timeline/reader.c \
	util/timeline/reader.h \
	util/timeline/salvage.c \
	util/timeline/salvage.h \
	util/timeline/sampled_calls.c \
	util/timeline/sampled_calls.h \
	util/timeline/timeline.h \
	util/timeline/transfers.c \
	util/timeline/waiting.c \
	util/timeline/waiting.h
endif

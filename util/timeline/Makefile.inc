# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
dist_man_MANS += man/fiscope-timeline.1
fiscope_SOURCES += util/timeline/timeline.c
if HAVE_BABELTRACE
fiscope_SOURCES += \
	util/timeline/arrows.c \
	util/timeline/cast.c \
	util/timeline/event.c \
	util/timeline/event.h \
	util/timeline/output.c \
	util/timeline/reader.c \
	util/timeline/reader.h \
	util/timeline/timeline.h \
	util/timeline/transfers.c \
	util/timeline/waiting.c \
	util/timeline/waiting.h
fiscope_CPPFLAGS += $(BABELTRACE_CFLAGS)
fiscope_LDADD += $(BABELTRACE_LIBS)
endif

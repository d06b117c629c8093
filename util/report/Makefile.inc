# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
fiscope_SOURCES += \
	util/report/attach.c \
	util/report/attach.h \
	util/report/compare.c \
	util/report/compare.h \
	util/report/diff.c \
	util/report/pending.c \
	util/report/report.c \
	util/report/top.c \
	util/report/top.h \
	util/report/top_helper.c

helper_PROGRAMS += fiscope-top
fiscope_top_SOURCES = util/report/top.c util/report/top_screen.c
fiscope_top_CPPFLAGS = $(AM_CPPFLAGS) $(NCURSES_CFLAGS)
fiscope_top_LDADD = libreport.la libnicscan.la $(HELPER_LIBS) $(NCURSES_LIBS)

librecord_la_SOURCES += \
	src/record/address.c \
	src/record/address.h \
	src/record/address_book.c \
	src/record/address_book.h

dist_man_MANS += man/fiscope-diff.1 man/fiscope-pending.1 man/fiscope-report.1 man/fiscope-top.1

include fabtests/diagnose/Makefile.inc

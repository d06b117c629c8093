# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
noinst_LTLIBRARIES += libcommon.la librecord.la
libcommon_la_SOURCES = \
	src/base.h \
	src/histogram.c \
	src/histogram.h \
	src/launcher.c \
	src/launcher.h \
	src/map.c \
	src/map.h \
	src/settings.c \
	src/settings.h \
	src/system.c \
	src/system.h \
	src/text.c \
	src/text.h \
	src/units.c \
	src/units.h \
	src/settings.def
librecord_la_SOURCES = \
	src/record/check.c \
	src/record/format.h \
	src/record/reader.c \
	src/record/reader.h \
	src/record/snapshot.c

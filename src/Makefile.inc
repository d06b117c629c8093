# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
noinst_LTLIBRARIES += libcommon.la librecord.la
libcommon_la_SOURCES = \
	src/base/base.h \
	src/base/histogram.c \
	src/base/histogram.h \
	src/base/map.c \
	src/base/map.h \
	src/job/launcher.c \
	src/job/launcher.h \
	src/job/mpi_tags.c \
	src/job/mpi_tags.h \
	src/job/preload.h \
	src/job/settings.c \
	src/job/settings.def \
	src/job/settings.h \
	src/system/descriptor.c \
	src/system/descriptor.h \
	src/system/got.c \
	src/system/got.h \
	src/system/hmem.h \
	src/system/interpose.c \
	src/system/interpose.h \
	src/system/module.c \
	src/system/module.h \
	src/system/sandbox.c \
	src/system/sandbox.h \
	src/system/signals.h \
	src/system/system.c \
	src/system/system.h \
	src/text/quantity.c \
	src/text/quantity.h \
	src/text/secrets.c \
	src/text/secrets.h \
	src/text/text.c \
	src/text/text.h \
	src/text/units.c \
	src/text/units.h
librecord_la_SOURCES = \
	src/record/check.c \
	src/record/ending.c \
	src/record/ending.h \
	src/record/format.h \
	src/record/format1.c \
	src/record/format1.h \
	src/record/mpi.h \
	src/record/mpi_calls.c \
	src/record/mpi_calls.def \
	src/record/mpi_calls.h \
	src/record/node_file.c \
	src/record/node_file.h \
	src/record/node_update.c \
	src/record/node_update.h \
	src/record/reader.c \
	src/record/reader.h \
	src/record/samples.h \
	src/record/snapshot.c \
	src/record/spool.c \
	src/record/spool.h \
	src/record/symptoms.h \
	src/record/transfers.h

# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
fiscope_SOURCES += \
	util/report/errors.c \
	util/report/findings.c \
	util/report/job.c \
	util/report/job.h \
	util/report/notes.c \
	util/report/ops.c \
	util/report/ops.h \
	util/report/ops_data.c \
	util/report/ops_text.c \
	util/report/ports.c \
	util/report/processes.c \
	util/report/report.c \
	util/report/rules.c

librecord_la_SOURCES += \
	src/record/address.c \
	src/record/address.h \
	src/record/roster.c \
	src/record/roster.h

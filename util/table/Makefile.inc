# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
libcommand_la_SOURCES += \
	util/table/csv.c \
	util/table/formats.h \
	util/table/json.c \
	util/table/prometheus.c \
	util/table/snapshot.c \
	util/table/snapshot.h \
	util/table/subtract.c \
	util/table/table.c \
	util/table/table.h \
	util/table/text.c \
	util/table/value.c \
	util/table/value.h

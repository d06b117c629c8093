# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
noinst_LTLIBRARIES += librules.la
librules_la_SOURCES = \
	src/rules/actions.c \
	src/rules/actions.def \
	src/rules/change.c \
	src/rules/change.h \
	src/rules/control.c \
	src/rules/control.h \
	src/rules/error.c \
	src/rules/error.h \
	src/rules/fields.def \
	src/rules/file.c \
	src/rules/file.h \
	src/rules/index.c \
	src/rules/index.h \
	src/rules/match.c \
	src/rules/match.h \
	src/rules/meter.c \
	src/rules/meter.h \
	src/rules/meter_syntax.c \
	src/rules/packet_syntax.c \
	src/rules/parse.c \
	src/rules/parse.h \
	src/rules/quantity.c \
	src/rules/rule.c \
	src/rules/rule.h \
	src/rules/scan.c \
	src/rules/set.c \
	src/rules/set.h \
	src/rules/source.c \
	src/rules/source.h \
	src/rules/syntax.h \
	src/rules/terms.c

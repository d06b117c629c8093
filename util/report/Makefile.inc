# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
fiscope_SOURCES += \
	util/diff.c \
	util/pending.c \
	util/report/chart_ranks.c \
	util/report/chart_times.c \
	util/report/charts.h \
	util/report/errors.c \
	util/report/filter.c \
	util/report/filter.h \
	util/report/findings.c \
	util/report/html.c \
	util/report/job.c \
	util/report/job.h \
	util/report/lateness.c \
	util/report/link_detail.c \
	util/report/mpi_tags.c \
	util/report/mpi_tags.h \
	util/report/nics.c \
	util/report/notes.c \
	util/report/ops.c \
	util/report/ops.h \
	util/report/ops_data.c \
	util/report/ops_text.c \
	util/report/pace.c \
	util/report/pace.h \
	util/report/peers.c \
	util/report/peers.h \
	util/report/pending.c \
	util/report/pending.h \
	util/report/phrases.c \
	util/report/phrases.h \
	util/report/plot.c \
	util/report/plot.h \
	util/report/ports.c \
	util/report/ports.h \
	util/report/processes.c \
	util/report/prometheus.c \
	util/report/report.c \
	util/report/resources.c \
	util/report/rules.c \
	util/report/slow_links.c \
	util/report/stalls.c \
	util/report/traffic.c \
	util/report/traffic.h \
	util/report/waits.c \
	util/top.c \
	util/top.h \
	util/top_screen.c
fiscope_CPPFLAGS += $(NCURSES_CFLAGS)
fiscope_LDADD += $(NCURSES_LIBS)

librecord_la_SOURCES += \
	src/record/address.c \
	src/record/address.h \
	src/record/roster.c \
	src/record/roster.h

dist_man_MANS += man/fiscope-diff.1 man/fiscope-pending.1 man/fiscope-report.1 man/fiscope-top.1

include fabtests/diagnose/Makefile.inc

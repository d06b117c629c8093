# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# This is the command with one more table. Its tables.def is found ahead of the real one.
check_PROGRAMS += fabtests/tables/fiscope
fabtests_tables_fiscope_SOURCES = fabtests/tables/programs.c util/views/report.c \
	util/report/compare.c util/report/diff.c util/report/report.c util/report/top.c \
	util/report/top_helper.c
fabtests_tables_fiscope_CPPFLAGS = -iquote $(srcdir)/fabtests/tables $(AM_CPPFLAGS)
fabtests_tables_fiscope_LDADD = libreport.la libnicscan.la $(HELPER_LIBS)

# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
module_LTLIBRARIES += preload.la
preload_la_SOURCES = prov/preload/preload.c
preload_la_LIBADD = libcommon.la
preload_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -shared \
	-Wl,--version-script=$(top_srcdir)/prov/preload/preload.map
EXTRA_DIST += prov/preload/preload.map

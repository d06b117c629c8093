# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
noinst_LTLIBRARIES += libpcapng.la
libpcapng_la_SOURCES = src/capture/frame.h src/capture/pcapng.c src/capture/pcapng.h

hook_LTLIBRARIES += libsniff-fi.la
libsniff_fi_la_SOURCES = $(LOADER_SOURCES)
libsniff_fi_la_CPPFLAGS = $(AM_CPPFLAGS) -DHOOK_NAME='"sniff"'
libsniff_fi_la_LIBADD = $(LOADER_LIBS)
libsniff_fi_la_LDFLAGS = $(PLUGIN_LDFLAGS)

module_LTLIBRARIES += sniff.la
sniff_la_SOURCES = \
	prov/sniff/file.c \
	prov/sniff/file.h \
	prov/sniff/filter.c \
	prov/sniff/filter.h \
	prov/sniff/payload.c \
	prov/sniff/payload.h \
	prov/sniff/queue.c \
	prov/sniff/queue.h \
	prov/sniff/sniff.c \
	prov/sniff/writer.c \
	prov/sniff/writer.h
sniff_la_LIBADD = libpcapng.la librules.la $(MODULE_LIBS)
sniff_la_LDFLAGS = $(PLUGIN_LDFLAGS)
dist_pkgdata_DATA += prov/sniff/fiscope.lua
dist_man_MANS += man/fiscope-sniff.7

include util/capture/Makefile.inc
include util/selftest/Makefile.inc
include util/merge/Makefile.inc
include fabtests/sniff/Makefile.inc

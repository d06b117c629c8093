# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
include src/rules/Makefile.inc

hook_LTLIBRARIES += libsteer-fi.la
libsteer_fi_la_SOURCES = $(LOADER_SOURCES)
libsteer_fi_la_CPPFLAGS = $(AM_CPPFLAGS) -DHOOK_NAME='"steer"'
libsteer_fi_la_LIBADD = $(LOADER_LIBS)
libsteer_fi_la_LDFLAGS = $(PLUGIN_LDFLAGS)

module_LTLIBRARIES += steer.la
steer_la_SOURCES = \
	prov/steer/act.c \
	prov/steer/api.c \
	prov/steer/control.c \
	prov/steer/counter.c \
	prov/steer/cq.c \
	prov/steer/decide.c \
	prov/steer/endpoint.c \
	prov/steer/held.c \
	prov/steer/held.h \
	prov/steer/install.c \
	prov/steer/installed.c \
	prov/steer/mirror.c \
	prov/steer/packets.c \
	prov/steer/packets.h \
	prov/steer/ranks.c \
	prov/steer/steer.c \
	prov/steer/steer.h \
	prov/steer/wake.c
steer_la_LIBADD = libpacket.la librules.la librecord.la $(MODULE_LIBS)
steer_la_LDFLAGS = $(PLUGIN_LDFLAGS)
pkginclude_HEADERS += include/fiscope/steer.h
dist_man_MANS += man/fiscope-rules.1 man/fiscope_steer.3 man/fiscope-rules.5 man/fiscope-steer.7

fiscope_SOURCES += \
	util/report/rules.h \
	util/rules/file.c \
	util/rules/job.c \
	util/rules/list.c \
	util/rules/rules.c \
	util/rules/rules.h \
	util/run/rules.c

include fabtests/steer/Makefile.inc

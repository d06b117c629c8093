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
	prov/steer/act.h \
	prov/steer/active.c \
	prov/steer/active.h \
	prov/steer/api.c \
	prov/steer/api.h \
	prov/steer/av.c \
	prov/steer/av.h \
	prov/steer/backlog.c \
	prov/steer/backlog.h \
	prov/steer/control.c \
	prov/steer/control.h \
	prov/steer/counter.c \
	prov/steer/counter.h \
	prov/steer/cq.c \
	prov/steer/cq.h \
	prov/steer/decide.c \
	prov/steer/decide.h \
	prov/steer/endpoint.c \
	prov/steer/endpoint.h \
	prov/steer/held.c \
	prov/steer/held.h \
	prov/steer/install.c \
	prov/steer/install.h \
	prov/steer/lookup.c \
	prov/steer/lookup.h \
	prov/steer/objects.c \
	prov/steer/objects.h \
	prov/steer/outbox.c \
	prov/steer/outbox.h \
	prov/steer/packets.c \
	prov/steer/packets.h \
	prov/steer/reads.c \
	prov/steer/reads.h \
	prov/steer/real_path.c \
	prov/steer/real_path.h \
	prov/steer/saved.c \
	prov/steer/saved.h \
	prov/steer/steer.c \
	prov/steer/timer.c \
	prov/steer/timer.h \
	prov/steer/totals.c \
	prov/steer/totals.h
steer_la_LIBADD = libpacket.la librules.la $(MODULE_LIBS)
steer_la_LDFLAGS = $(PLUGIN_LDFLAGS)
pkginclude_HEADERS += include/fiscope/steer.h
dist_man_MANS += man/fiscope-rules.1 man/fiscope_steer.3 man/fiscope-rules.5 man/fiscope-steer.7

fiscope_SOURCES += \
	util/rules/file.c \
	util/rules/job.c \
	util/rules/list.c \
	util/rules/predict.c \
	util/rules/rules.c \
	util/rules/rules.h \
	util/run/rules.c

include fabtests/steer/Makefile.inc

# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
pkginclude_HEADERS += include/fiscope/hook.h include/fiscope/ops.h
EXTRA_DIST += prov/core/libfiscope.map
dist_man_MANS += man/fiscope.7 man/fiscope_hook.3
dist_pkgdata_DATA += examples/bigsend.c

lib_LTLIBRARIES += libfiscope.la
libfiscope_la_SOURCES = \
	prov/core/args.h \
	prov/core/av.c \
	prov/core/call.c \
	prov/core/chain.c \
	prov/core/chain.h \
	prov/core/classes.h \
	prov/core/clock.c \
	prov/core/clock.h \
	prov/core/completion.c \
	prov/core/cq.c \
	prov/core/domain.c \
	prov/core/endpoint.c \
	prov/core/entries.c \
	prov/core/entries.h \
	prov/core/eq.c \
	prov/core/fabric.c \
	prov/core/forward.c \
	prov/core/job.c \
	prov/core/lane.c \
	prov/core/lane.h \
	prov/core/lane_lock.c \
	prov/core/lane_lock.h \
	prov/core/obj.c \
	prov/core/obj.h \
	prov/core/op.h \
	prov/core/peer.c \
	prov/core/peer.h \
	prov/core/poll.c \
	prov/core/process.c \
	prov/core/process.h \
	prov/core/provider.h \
	prov/core/route.c \
	prov/core/sampler.c \
	prov/core/sampler.h \
	prov/core/shape.h \
	prov/core/tables.c \
	prov/core/tables.h \
	prov/core/thread.c \
	prov/core/thread.h \
	prov/core/ticker.c \
	prov/core/ticker.h \
	prov/core/transfer.c \
	prov/core/transfer.h \
	prov/core/transfer_entries.c \
	prov/core/warn.c
libfiscope_la_LIBADD = libcommon.la $(FABRIC_LIBS)
libfiscope_la_LDFLAGS = $(AM_LDFLAGS) -version-info 1:0:0 -Wl,-z,nodelete \
	-Wl,--version-script=$(top_srcdir)/prov/core/libfiscope.map

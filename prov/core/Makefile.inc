# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
pkginclude_HEADERS += include/fiscope/hook.h include/fiscope/ops.h
EXTRA_DIST += prov/core/libfiscope.map
dist_man_MANS += man/fiscope.7 man/fiscope_hook.3
dist_pkgdata_DATA += examples/bigsend.c

lib_LTLIBRARIES += libfiscope.la
libfiscope_la_SOURCES = \
	prov/core/args.h \
	prov/core/av.c \
	prov/core/av.h \
	prov/core/biased_lock.c \
	prov/core/biased_lock.h \
	prov/core/call.c \
	prov/core/call.h \
	prov/core/chain.c \
	prov/core/chain.h \
	prov/core/classify.c \
	prov/core/classify.h \
	prov/core/clock.c \
	prov/core/clock.h \
	prov/core/completion.c \
	prov/core/completion.h \
	prov/core/counter.c \
	prov/core/counter.h \
	prov/core/cq.c \
	prov/core/cq.h \
	prov/core/domain.c \
	prov/core/domain.h \
	prov/core/endpoint.c \
	prov/core/endpoint.h \
	prov/core/entries.c \
	prov/core/eq.c \
	prov/core/eq.h \
	prov/core/fabric.c \
	prov/core/fabric.h \
	prov/core/file_agent.c \
	prov/core/file_agent.h \
	prov/core/forward.c \
	prov/core/full_path.c \
	prov/core/full_path.h \
	prov/core/job.c \
	prov/core/job.h \
	prov/core/jump.c \
	prov/core/jump.h \
	prov/core/kinds.c \
	prov/core/kinds.h \
	prov/core/libfabric.c \
	prov/core/libfabric.h \
	prov/core/match.h \
	prov/core/obj.c \
	prov/core/obj.h \
	prov/core/old_fabric.h \
	prov/core/peer.c \
	prov/core/peer.h \
	prov/core/pending.c \
	prov/core/pending.h \
	prov/core/poll.c \
	prov/core/poll.h \
	prov/core/process.c \
	prov/core/process.h \
	prov/core/provider.h \
	prov/core/provider_call.c \
	prov/core/provider_call.h \
	prov/core/ranks.c \
	prov/core/ranks.h \
	prov/core/rings.c \
	prov/core/rings.h \
	prov/core/sampler.c \
	prov/core/sampler.h \
	prov/core/shape.h \
	prov/core/spawn.c \
	prov/core/spawn.h \
	prov/core/store.c \
	prov/core/store.h \
	prov/core/tables.c \
	prov/core/tables.h \
	prov/core/thread.c \
	prov/core/thread.h \
	prov/core/ticker.c \
	prov/core/ticker.h \
	prov/core/transfer.c \
	prov/core/transfer.h \
	prov/core/transfer_entries.c \
	prov/core/transfer_entries.h \
	prov/core/warn.c \
	prov/core/warn.h
libfiscope_la_LIBADD = librecord.la libcommon.la
libfiscope_la_LDFLAGS = $(AM_LDFLAGS) -version-info 3:0:2 -Wl,-z,nodelete -Wc,-static-libgcc \
	-Wl,--version-script=$(top_srcdir)/prov/core/libfiscope.map

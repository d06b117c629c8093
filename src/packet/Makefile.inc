# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
noinst_LTLIBRARIES += libpacket.la
libpacket_la_SOURCES = \
	src/packet/backend.c \
	src/packet/backend.h \
	src/packet/device.c \
	src/packet/entries.c \
	src/packet/frame.c \
	src/packet/frame.h \
	src/packet/install.c \
	src/packet/ledger.c \
	src/packet/leftovers.c \
	src/packet/node.c \
	src/packet/node.h \
	src/packet/own.c \
	src/packet/packet.h \
	src/packet/plan.c \
	src/packet/rules.h

dist_man_MANS += man/fiscope-packet.7

fiscope_SOURCES += util/rules/packets.c util/rules/packets.h util/run/packets.c
fiscope_LDADD += libpacket.la librules.la

# Each back end is a module, so that only a rule that needs its library loads it.
PACKET_LIBS = libpacket.la librules.la libcommon.la
PACKET_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -shared

if HAVE_MNL
noinst_LTLIBRARIES += libnetlink.la
libnetlink_la_SOURCES = \
	src/netlink/netlink.c \
	src/netlink/netlink.h \
	src/netlink/qps.c \
	src/netlink/qps.h
libnetlink_la_CPPFLAGS = $(AM_CPPFLAGS) $(MNL_CFLAGS)
libnetlink_la_LIBADD = $(MNL_LIBS)
NETLINK_LIBS = libnetlink.la

module_LTLIBRARIES += packet-tc.la
packet_tc_la_SOURCES = \
	src/packet/tc/actions.c \
	src/packet/tc/classify.c \
	src/packet/tc/filters.c \
	src/packet/tc/tc.c \
	src/packet/tc/tc.h
packet_tc_la_CPPFLAGS = $(AM_CPPFLAGS) $(MNL_CFLAGS)
packet_tc_la_LIBADD = $(NETLINK_LIBS) $(PACKET_LIBS)
packet_tc_la_LDFLAGS = $(PACKET_LDFLAGS)

module_PROGRAMS += packet-sweeper
packet_sweeper_SOURCES = src/packet/sweeper.c
packet_sweeper_LDADD = $(PACKET_LIBS)
endif

if HAVE_VERBS
module_LTLIBRARIES += packet-verbs.la
packet_verbs_la_SOURCES = \
	src/packet/verbs/context.c \
	src/packet/verbs/context.h \
	src/packet/verbs/verbs.c
packet_verbs_la_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
packet_verbs_la_LIBADD = $(PACKET_LIBS) $(VERBS_LIBS)
packet_verbs_la_LDFLAGS = $(PACKET_LDFLAGS)
endif

if HAVE_MLX5
module_LTLIBRARIES += packet-mlx5.la
packet_mlx5_la_SOURCES = \
	src/packet/mlx5/actions.c \
	src/packet/mlx5/direct.c \
	src/packet/mlx5/encode.c \
	src/packet/mlx5/encode.h \
	src/packet/mlx5/firmware.c \
	src/packet/mlx5/limits.c \
	src/packet/mlx5/mlx5.c \
	src/packet/mlx5/mlx5.h \
	src/packet/mlx5/objects.c \
	src/packet/mlx5/roce.c \
	src/packet/verbs/context.c
packet_mlx5_la_CPPFLAGS = $(AM_CPPFLAGS) $(MLX5_CFLAGS)
packet_mlx5_la_LIBADD = $(PACKET_LIBS) $(MLX5_LIBS) -libverbs
packet_mlx5_la_LDFLAGS = $(PACKET_LDFLAGS)
endif

include fabtests/packet/Makefile.inc

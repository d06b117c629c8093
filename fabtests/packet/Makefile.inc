# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
check_PROGRAMS += fabtests/packet/inject

if HAVE_MLX5
check_PROGRAMS += fabtests/packet/holder
fabtests_packet_holder_CPPFLAGS = $(AM_CPPFLAGS) $(MLX5_CFLAGS)
fabtests_packet_holder_LDADD = $(RIG_LIBS) $(MLX5_LIBS) -libverbs

check_LTLIBRARIES += fabtests/packet/standin.la
fabtests_packet_standin_la_SOURCES = \
	fabtests/packet/standin.c \
	fabtests/packet/standin.h \
	fabtests/packet/standin_dr.c \
	fabtests/packet/standin_flow.c \
	fabtests/packet/standin_traffic.c
fabtests_packet_standin_la_CPPFLAGS = $(AM_CPPFLAGS) $(MLX5_CFLAGS)
fabtests_packet_standin_la_CFLAGS = $(AM_CFLAGS) -fvisibility=default
fabtests_packet_standin_la_LDFLAGS = $(TEST_PLUGIN_LDFLAGS)
endif

# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
helper_PROGRAMS += fiscope-capture
fiscope_capture_SOURCES = \
	util/capture/capture.c \
	util/capture/capture.h \
	util/capture/netdev.c \
	util/capture/options.c \
	util/capture/qp.c \
	util/capture/sniffer.c \
	util/capture/wire.c \
	util/capture/wire.h \
	util/nics/choice.c \
	util/nics/distances.c
fiscope_capture_CPPFLAGS = $(AM_CPPFLAGS) $(PCAP_CFLAGS) $(VERBS_CFLAGS)
fiscope_capture_LDADD = libpcapng.la libnic.la $(NETLINK_LIBS) $(HELPER_LIBS) $(PCAP_LIBS) $(VERBS_LIBS)
dist_man_MANS += man/fiscope-capture.1

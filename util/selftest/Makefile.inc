# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
helper_PROGRAMS += fiscope-selftest
fiscope_selftest_SOURCES = \
	util/capture/netdev.c \
	util/capture/sniffer.c \
	util/capture/wire.c \
	util/nics/choice.c \
	util/nics/distances.c \
	util/selftest/inject.c \
	util/selftest/loopback.c \
	util/selftest/selftest.c \
	util/selftest/traffic.h
fiscope_selftest_CPPFLAGS = $(AM_CPPFLAGS) $(PCAP_CFLAGS) $(VERBS_CFLAGS)
fiscope_selftest_LDADD = libpacket.la librules.la libnic.la $(HELPER_LIBS) $(PCAP_LIBS) $(VERBS_LIBS)

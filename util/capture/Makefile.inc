# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
fiscope_SOURCES += \
	util/capture/capture.c \
	util/capture/capture.h \
	util/capture/netdev.c \
	util/capture/options.c \
	util/capture/qp.c \
	util/capture/sniffer.c \
	util/capture/wire.c \
	util/capture/wire.h
fiscope_CPPFLAGS += $(PCAP_CFLAGS) $(VERBS_CFLAGS) $(MNL_CFLAGS)
fiscope_LDADD += libpcapng.la $(PCAP_LIBS) $(VERBS_LIBS) $(MNL_LIBS)
dist_man_MANS += man/fiscope-capture.1

# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
dist_man_MANS += man/fiscope-merge.1
fiscope_SOURCES += \
	util/merge/capture.c \
	util/merge/capture.h \
	util/merge/merge.c \
	util/merge/ranks.c \
	util/merge/ranks.h
fiscope_LDADD += libpcapng.la

# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
libreport_la_SOURCES += \
	util/analysis/balance.c \
	util/analysis/balance.h \
	util/analysis/batches.c \
	util/analysis/batches.h \
	util/analysis/call_tree.c \
	util/analysis/call_tree.h \
	util/analysis/callers.c \
	util/analysis/callers.h \
	util/analysis/checksums.c \
	util/analysis/checksums.h \
	util/analysis/communicators.c \
	util/analysis/communicators.h \
	util/analysis/delays.c \
	util/analysis/delays.h \
	util/analysis/depth.c \
	util/analysis/depth.h \
	util/analysis/efficiency.c \
	util/analysis/efficiency.h \
	util/analysis/imbalance.c \
	util/analysis/imbalance.h \
	util/analysis/intervals.c \
	util/analysis/intervals.h \
	util/analysis/late_ranks.c \
	util/analysis/messages.c \
	util/analysis/messages.h \
	util/analysis/operations.c \
	util/analysis/operations.h \
	util/analysis/phases.c \
	util/analysis/rate_drop.c \
	util/analysis/rate_drop.h \
	util/analysis/sample_difference.c \
	util/analysis/sample_difference.h \
	util/analysis/shares.c \
	util/analysis/shares.h \
	util/analysis/times.c

# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
check_PROGRAMS += fabtests/mpi/facts
fabtests_mpi_facts_LDADD = librecord.la libcommon.la

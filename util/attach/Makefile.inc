# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
if HAVE_DW
helper_PROGRAMS += fiscope-attach
fiscope_attach_SOURCES = util/attach/attach.c
fiscope_attach_CPPFLAGS = $(AM_CPPFLAGS) $(DW_CFLAGS)
fiscope_attach_LDADD = $(DW_LIBS)
endif

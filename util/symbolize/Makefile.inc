# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
if HAVE_DW
helper_PROGRAMS += fiscope-symbolize
fiscope_symbolize_SOURCES = \
	util/symbolize/image.c \
	util/symbolize/image.h \
	util/symbolize/symbolize.c
fiscope_symbolize_CPPFLAGS = $(AM_CPPFLAGS) $(DW_CFLAGS)
# The C++ runtime has the demangler, and needs no development files for it.
fiscope_symbolize_LDADD = $(HELPER_LIBS) $(DW_LIBS) -l:libstdc++.so.6
endif

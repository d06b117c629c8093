# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
fiscope_CPPFLAGS += -DHOOK_DIR='"$(hookdir)"' -DLIBFABRIC_LIBDIR='"$(FABRIC_LIBDIR)"' \
	-DHOOKS_FROM_BINDIR="\"$$(realpath -sm --relative-to='$(bindir)' '$(hookdir)')\""
fiscope_SOURCES += \
	util/command.h \
	util/install.c \
	util/install.h \
	util/json.c \
	util/json.h \
	util/main.c \
	util/memory.c \
	util/memory.h \
	util/quantity.c \
	util/quantity.h \
	util/table.c \
	util/table.h \
	util/run/child.c \
	util/run/environment.c \
	util/run/forward.c \
	util/run/run.c \
	util/run/run.h

dist_man_MANS += man/fiscope.1 man/fiscope-run.1

completiondir = $(datadir)/bash-completion/completions
completion_DATA = completion/fiscope
CLEANFILES += completion/fiscope
completion/fiscope: scripts/fiscope.bash
	$(AM_V_GEN)$(MKDIR_P) completion && cp -f $(srcdir)/scripts/fiscope.bash $@

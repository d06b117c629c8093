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
	util/table.c \
	util/table.h \
	util/run/child.c \
	util/run/environment.c \
	util/run/forward.c \
	util/run/run.c \
	util/run/run.h

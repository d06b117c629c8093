# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
RELATIVE = realpath -sm --relative-to
INSTALL_CPPFLAGS = -DHOOK_DIR='"$(hookdir)"' -DHELPER_DIR='"$(helperdir)"' \
	-DLIBFABRIC_LIBDIR='"$(FABRIC_LIBDIR)"' \
	-DHOOKS_FROM_BINDIR="\"$$($(RELATIVE)='$(bindir)' '$(hookdir)')\"" \
	-DHELPERS_FROM_BINDIR="\"$$($(RELATIVE)='$(bindir)' '$(helperdir)')\"" \
	-DBINDIR_FROM_HELPERS="\"$$($(RELATIVE)='$(helperdir)' '$(bindir)')\""

# The command shares this library with its helpers. A helper that has no main() gets main.c's.
noinst_LTLIBRARIES += libcommand.la libreport.la
libreport_la_SOURCES =
libcommand_la_CPPFLAGS = $(AM_CPPFLAGS) $(INSTALL_CPPFLAGS)
libcommand_la_SOURCES = \
	util/command/command.h \
	util/command/main.c \
	util/command/memory.c \
	util/command/memory.h \
	util/command/packed.c \
	util/command/packed.h \
	util/command/pipeline.c \
	util/command/pipeline.h \
	util/command/quantity.c \
	util/command/quantity.h \
	util/system/helper.c \
	util/system/helper.h \
	util/system/install.c \
	util/system/install.h \
	util/system/mpi.c \
	util/system/mpi.h \
	util/system/probe.c \
	util/system/probe.h \
	util/system/subprocess.c \
	util/system/variable_names.c \
	util/system/variable_names.def \
	util/system/variable_names.h \
	util/system/subprocess.h \
	util/table/json_writer.c \
	util/table/json_writer.h

fiscope_CPPFLAGS += $(INSTALL_CPPFLAGS)
fiscope_SOURCES += \
	util/collect/collect.c \
	util/collect/collect.h \
	util/command/helper_commands.c \
	util/run/child.c \
	util/run/environment.c \
	util/run/forward.c \
	util/run/hang.c \
	util/run/intel_mpi.c \
	util/run/no_records.c \
	util/run/preload.c \
	util/run/run.c \
	util/run/run.h \
	util/run/stall.c \
	util/run/via_libfabric.c

dist_man_MANS += man/fiscope.1 man/fiscope-collect.1 man/fiscope-run.1 man/fiscope-settings.7 \
	man/fiscope-slurm.7

helper_SCRIPTS = slurm-script
CLEANFILES += slurm-script
slurm-script: scripts/slurm-script.in Makefile
	$(AM_V_GEN)sed -e 's|[@]bindir@|$(bindir)|' -e 's|[@]hookdir@|$(hookdir)|' \
		-e 's|[@]sysconfdir@|$(sysconfdir)|' -e 's|[@]FABRIC_LIBDIR@|$(FABRIC_LIBDIR)|' \
		$(srcdir)/scripts/slurm-script.in >$@

completiondir = $(datadir)/bash-completion/completions
completion_DATA = completion/fiscope
CLEANFILES += completion/fiscope
completion/fiscope: scripts/fiscope.bash
	$(AM_V_GEN)$(MKDIR_P) completion && cp -f $(srcdir)/scripts/fiscope.bash $@

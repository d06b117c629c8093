# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include config.h -I$(top_srcdir) -I$(top_srcdir)/include $(FABRIC_CFLAGS)
AM_CFLAGS = -std=gnu11 $(WARNINGS) -fvisibility=hidden -fno-strict-aliasing \
	-ffunction-sections -fdata-sections
AM_LDFLAGS = -Wl,--gc-sections -Wl,--as-needed

# libfabric finds each hook's loader in hookdir; the loader finds the hook in moduledir.
hookdir = $(libdir)/libfabric
moduledir = $(libdir)/fiscope
helperdir = $(libexecdir)/fiscope
# Hooks are nodelete, because libfabric unloads its providers at exit even with objects open.
PLUGIN_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -shared -Wl,-z,nodelete \
	-Wl,--version-script=$(top_srcdir)/prov/hook.map -Wl,-rpath,'$$ORIGIN/..'
# This keeps libdir out of their run path, so that they find the core beside them after a move.
export LT_SYS_LIBRARY_PATH = :$(libdir)
LOADER_SOURCES = prov/loader/loader.c
LOADER_LIBS = libcommon.la $(FABRIC_LIBS)
MODULE_LIBS = libfiscope.la libcommon.la $(FABRIC_LIBS)
HELPER_LIBS = libcommand.la librecord.la libcommon.la
RIG_LIBS = fabtests/librig.la $(FABRIC_LIBS)
# Without these flags, libtool makes a library in check_LTLIBRARIES static.
TEST_PLUGIN_LDFLAGS = -module -avoid-version -shared -rpath /nowhere

lib_LTLIBRARIES =
hook_LTLIBRARIES =
module_LTLIBRARIES =
module_PROGRAMS =
noinst_LTLIBRARIES =
pkginclude_HEADERS =
dist_man_MANS =
dist_pkgdata_DATA =
check_PROGRAMS =
check_LTLIBRARIES =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = autogen.sh prov/hook.map prov/libfabric-1.15 pytest.ini .clang-format .clang-tidy \
	docs examples fabtests scripts
dist_doc_DATA = README.md CHANGELOG.md

bin_PROGRAMS = fiscope
helper_PROGRAMS =
fiscope_SOURCES =
fiscope_CPPFLAGS = $(AM_CPPFLAGS)
fiscope_LDADD =

include src/Makefile.inc
include prov/core/Makefile.inc
include prov/agent/Makefile.inc
include prov/perf/Makefile.inc
include prov/mpi/Makefile.inc
include prov/preload/Makefile.inc
include prov/trace/Makefile.inc
include prov/steer/Makefile.inc
include prov/sniff/Makefile.inc
include src/packet/Makefile.inc
include src/nic/Makefile.inc
include util/Makefile.inc
include util/table/Makefile.inc
include util/model/Makefile.inc
include util/analysis/Makefile.inc
include util/findings/Makefile.inc
include util/views/Makefile.inc
include util/report/Makefile.inc
include util/symbolize/Makefile.inc
include packaging/Makefile.inc
include util/attach/Makefile.inc
include fabtests/Makefile.inc
include fabtests/cluster/Makefile.inc
include fabtests/core/Makefile.inc
include fabtests/functional/Makefile.inc
include fabtests/verbs/Makefile.inc
include fabtests/stress/Makefile.inc
include fabtests/host/Makefile.inc
include fabtests/mpi/Makefile.inc
include fabtests/setup/Makefile.inc
include fabtests/tables/Makefile.inc

fiscope_LDADD += libreport.la libnicscan.la $(HELPER_LIBS)

test-programs: all
	@$(MAKE) $(AM_MAKEFLAGS) $(check_LTLIBRARIES) $(check_PROGRAMS)

.PHONY: test-programs

# Whole folders are distributed, and an in-tree build or a test run leaves things in them.
dist-hook:
	chmod -R u+w $(distdir)
	find $(distdir) \( -name __pycache__ -o -name .deps -o -name .libs -o -name .dirstamp \
		-o -name '*.o' -o -name '*.l[oa]' -o -name '*.log' -o -name '*.trs' \) \
		-prune -exec rm -rf {} +
	cd $(distdir) && rm -f $(check_PROGRAMS)

# libtool links each module again as it installs it, against the installed core.
INSTALL_MODULES = install-moduleLTLIBRARIES
$(INSTALL_MODULES): install-libLTLIBRARIES

# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# perf gets the scan alone, which needs nothing but libc.
noinst_LTLIBRARIES += libnicscan.la libnic.la
libnicscan_la_SOURCES = src/nic/scan.c src/nic/scan.h
perf_la_LIBADD += libnicscan.la

libnic_la_SOURCES = \
	src/nic/filter.c \
	src/nic/filter.h \
	src/nic/locality.c \
	src/nic/nics.c \
	src/nic/pattern.c
libnic_la_CPPFLAGS = $(AM_CPPFLAGS) $(HWLOC_CFLAGS)
libnic_la_LIBADD = libnicscan.la $(HWLOC_LIBS)

pkginclude_HEADERS += include/fiscope/nic.h
EXTRA_DIST += src/nic/libfiscope-nic.map
lib_LTLIBRARIES += libfiscope-nic.la
libfiscope_nic_la_SOURCES =
libfiscope_nic_la_LIBADD = libnic.la libcommon.la
libfiscope_nic_la_LDFLAGS = $(AM_LDFLAGS) -version-info 1:0:0 \
	-Wl,--version-script=$(top_srcdir)/src/nic/libfiscope-nic.map

pkgconfig_DATA += fiscope-nic.pc
CLEANFILES += fiscope-nic.pc
fiscope-nic.pc: Makefile
	$(AM_V_GEN)printf '%s\n' 'libdir=$(libdir)' 'includedir=$(includedir)' '' \
		'Name: fiscope-nic' 'Description: Finds RDMA ports' 'Version: $(PACKAGE_VERSION)' \
		'Cflags: -I$${includedir}' \
		'Libs: -L$${libdir} -Wl,-rpath,$${libdir} -lfiscope-nic' >$@

fiscope_SOURCES += \
	util/doctor/doctor.c \
	util/doctor/doctor.h \
	util/doctor/libfabric.c \
	util/doctor/machine.c \
	util/doctor/mpi.c \
	util/doctor/probe.c \
	util/doctor/probe.h \
	util/nics/choice.c \
	util/nics/choice.h \
	util/nics/nics.c \
	util/run/nic.c
fiscope_LDADD += libnic.la
dist_man_MANS += man/fiscope-doctor.1 man/fiscope-nics.1 man/fiscope_nic.3

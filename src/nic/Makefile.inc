# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# perf gets the scan alone, which needs nothing but libc.
noinst_LTLIBRARIES += libnicscan.la libnic.la
libnicscan_la_SOURCES = src/nic/counters.c src/nic/counters.h src/nic/scan.c src/nic/scan.h
perf_la_LIBADD += libnicscan.la

libnic_la_SOURCES = \
	src/nic/filter.c \
	src/nic/filter.h \
	src/nic/nics.c \
	src/nic/pattern.c
libnic_la_LIBADD = libnicscan.la

noinst_LTLIBRARIES += liblocality.la
liblocality_la_SOURCES = src/nic/locality.c
liblocality_la_CPPFLAGS = $(AM_CPPFLAGS) $(HWLOC_CFLAGS)
liblocality_la_LIBADD = $(HWLOC_LIBS)

helper_PROGRAMS += fiscope-locality
fiscope_locality_SOURCES = util/nics/locality.c
fiscope_locality_LDADD = liblocality.la $(HELPER_LIBS)

pkginclude_HEADERS += include/fiscope/nic.h
EXTRA_DIST += src/nic/libfiscope-nic.map
lib_LTLIBRARIES += libfiscope-nic.la
libfiscope_nic_la_SOURCES =
libfiscope_nic_la_LIBADD = libnic.la liblocality.la libcommon.la
libfiscope_nic_la_LDFLAGS = $(AM_LDFLAGS) -version-info 1:0:0 \
	-Wl,--version-script=$(top_srcdir)/src/nic/libfiscope-nic.map

fiscope_SOURCES += \
	util/doctor/doctor.c \
	util/doctor/checks.h \
	util/doctor/libfabric.c \
	util/doctor/machine.c \
	util/doctor/variables.c \
	util/doctor/verdicts.c \
	util/doctor/verdicts.h \
	util/doctor/mpi.c \
	util/nics/choice.c \
	util/nics/choice.h \
	util/nics/distances.c \
	util/nics/nics.c \
	util/run/nic.c
fiscope_LDADD += libnic.la
dist_man_MANS += man/fiscope-doctor.1 man/fiscope-nics.1 man/fiscope_nic.3

check_PROGRAMS += fabtests/nic/gpu_memory fabtests/nic/linger fabtests/nic/rails
fabtests_nic_gpu_memory_LDADD = $(RIG_LIBS)
fabtests_nic_rails_LDADD = $(RIG_LIBS)
fabtests_nic_linger_LDADD = $(RIG_LIBS)

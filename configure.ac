# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
AC_PREREQ([2.69])
AC_INIT([fiscope], [2.0.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-extra-portability])
AM_SILENT_RULES([yes])
AC_USE_SYSTEM_EXTENSIONS
AC_PROG_CC
LT_INIT([disable-static dlopen])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AC_SUBST([FABRIC_LIBDIR])
AC_ARG_WITH([libfabric],
	[AS_HELP_STRING([--with-libfabric=DIR], [use the libfabric installed under DIR])],
	[], [with_libfabric=yes])
AS_CASE([$with_libfabric],
	[no], [AC_MSG_ERROR([fiscope cannot be built without libfabric])],
	[yes], [PKG_CHECK_MODULES([FABRIC], [libfabric >= 1.15],
			[PKG_CHECK_VAR([FABRIC_LIBDIR], [libfabric], [libdir])],
			[FABRIC_LIBS=-lfabric])],
	[FABRIC_LIBDIR=$with_libfabric/lib
	 AS_IF([test -e "$with_libfabric/lib64/libfabric.so"], [FABRIC_LIBDIR=$with_libfabric/lib64])
	 AS_IF([test -e "$with_libfabric/include/rdma/fabric.h"], [],
		[AC_MSG_ERROR([$with_libfabric has no include/rdma/fabric.h])])
	 FABRIC_CFLAGS="-I$with_libfabric/include"
	 FABRIC_LIBS="-L$FABRIC_LIBDIR -Wl,-rpath,$FABRIC_LIBDIR -lfabric"])
saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $FABRIC_CFLAGS"
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <rdma/fabric.h>
	_Static_assert(FI_MAJOR_VERSION > 1 || FI_MINOR_VERSION >= 15, "");]])], [],
	[AC_MSG_ERROR([libfabric 1.15 or later is needed: install libfabric-dev, or give --with-libfabric=DIR])])
# Before 1.17, libfabric lacks two flags, and may install no headers for providers.
# prov/core/old_fabric.h then needs -fms-extensions.
AC_CHECK_DECL([FI_PEER], [CPPFLAGS=$saved_CPPFLAGS],
	[CPPFLAGS="$saved_CPPFLAGS -DFI_PEER=0x80000000000ULL -DFI_PEER_TRANSFER=0x1000000000ULL"
	 CPPFLAGS="$CPPFLAGS -I$srcdir/prov/libfabric-1.15"
	 CC="$CC -fms-extensions"],
	[#include <rdma/fabric.h>])

AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([pthread_create], [pthread])
AC_SEARCH_LIBS([log1p], [m])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARNINGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef"
WARNINGS="$WARNINGS -Wpointer-arith -Wvla -Wno-format-nonliteral -Wno-format-truncation"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

FISCOPE_FEATURE([lttng], [lttng-ust >= 2.13], [liblttng-ust-dev], [LTTng events from FI_HOOK=trace])
FISCOPE_FEATURE([babeltrace], [babeltrace2], [libbabeltrace2-dev], [fiscope timeline])
FISCOPE_FEATURE([dw], [libdw libelf], [libdw-dev], [functions and lines in the time profile])
FISCOPE_FEATURE([ncurses], [ncursesw], [libncurses-dev], [full-screen fiscope top])
FISCOPE_FEATURE([mnl], [libmnl], [libmnl-dev], [packet rules through tc])
FISCOPE_FEATURE([verbs], [libibverbs], [libibverbs-dev], [packet rules and capture through verbs])
# libmlx5 1.24 has steering anchors, without which a frame cannot be passed on unharmed.
FISCOPE_FEATURE([mlx5], [libmlx5 >= 1.24], [libibverbs-dev 42 or later], [packet rules through mlx5])
FISCOPE_FEATURE([pcap], [libpcap], [libpcap-dev], [fiscope capture on Soft-RoCE])
FISCOPE_FEATURE([hwloc], [hwloc >= 2], [libhwloc-dev], [NIC choice by numa=local])
FISCOPE_FEATURE([cmocka], [cmocka], [libcmocka-dev], [unit tests])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

cat <<END

fiscope $PACKAGE_VERSION
  prefix       $prefix
  libfabric    ${FABRIC_LIBDIR:-the default}
$fiscope_features

END

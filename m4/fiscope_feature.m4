# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# FISCOPE_FEATURE(name, pkg-config modules, Debian package, what it gives)
# Adds --without-name, NAME_CFLAGS, NAME_LIBS, and HAVE_NAME for both make and C (as 0 or 1).
AC_DEFUN([FISCOPE_FEATURE], [
	AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [leave out $4])], [], [with_$1=check])
	have_$1=0
	AS_IF([test "$with_$1" != no], [PKG_CHECK_MODULES(m4_toupper([$1]), [$2], [have_$1=1], [:])])
	AS_IF([test "$with_$1$have_$1" = yes0], [AC_MSG_ERROR([--with-$1 needs $2: install $3])])
	AC_DEFINE_UNQUOTED([HAVE_]m4_toupper([$1]), [$have_$1], [Whether to build $4.])
	AM_CONDITIONAL([HAVE_]m4_toupper([$1]), [test "$have_$1" = 1])
	AS_IF([test "$have_$1" = 1], [line="yes  $4"], [line="no   $4 (wants $3)"])
	fiscope_features="$fiscope_features
  $line"
])

# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
module_LTLIBRARIES += preload.la
preload_la_SOURCES = prov/preload/preload.c src/system/module.c src/text/text.c
preload_la_CPPFLAGS = $(AM_CPPFLAGS)
preload_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -shared \
	-Wl,--version-script=$(top_srcdir)/prov/preload/preload.map
EXTRA_DIST += prov/preload/preload.map

# The preload is never sanitized, since a sanitizer's runtime would crash shells and launchers.
UNSANITIZED = preload.la $(preload_la_OBJECTS)
$(UNSANITIZED): CFLAGS := $(CFLAGS:-fsanitize%=)

# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
check_LTLIBRARIES += fabtests/mock/libmock-fi.la
fabtests_mock_libmock_fi_la_SOURCES = \
	fabtests/mock/mock.h \
	fabtests/mock/objects.c \
	fabtests/mock/provider.c \
	fabtests/mock/provider.h \
	fabtests/mock/queues.c \
	fabtests/mock/slots.c
fabtests_mock_libmock_fi_la_LIBADD = $(FABRIC_LIBS)
fabtests_mock_libmock_fi_la_LDFLAGS = $(TEST_PLUGIN_LDFLAGS) -Wl,-z,nodelete

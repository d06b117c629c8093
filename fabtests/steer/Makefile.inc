# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
check_PROGRAMS += \
	fabtests/steer/chatter \
	fabtests/steer/link \
	fabtests/steer/process \
	fabtests/steer/scenarios
fabtests_steer_link_LDADD = $(RIG_LIBS)
fabtests_steer_process_LDADD = $(RIG_LIBS)
fabtests_steer_chatter_LDADD = $(RIG_LIBS)
fabtests_steer_scenarios_SOURCES = \
	fabtests/steer/actions.c \
	fabtests/steer/contract.c \
	fabtests/steer/stage.c \
	fabtests/steer/stage.h
fabtests_steer_scenarios_LDADD = $(RIG_LIBS)

if HAVE_CMOCKA
check_PROGRAMS += fabtests/unit/rules
TESTS += fabtests/unit/rules
fabtests_unit_rules_SOURCES = fabtests/unit/rules.c prov/steer/lookup.c
fabtests_unit_rules_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)
fabtests_unit_rules_LDADD = librules.la libcommon.la $(CMOCKA_LIBS)
endif

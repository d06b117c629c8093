# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
module_PROGRAMS += fiscope-agent
fiscope_agent_SOURCES = prov/agent/agent.c
fiscope_agent_LDADD = librecord.la libcommon.la

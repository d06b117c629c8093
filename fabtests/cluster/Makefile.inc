# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
check_PROGRAMS += fabtests/cluster/steady
fabtests_cluster_steady_LDADD = $(RIG_LIBS)
check_PROGRAMS += fabtests/cluster/linked
fabtests_cluster_linked_LDADD = $(RIG_LIBS)
check_PROGRAMS += fabtests/cluster/rpc
fabtests_cluster_rpc_LDADD = $(RIG_LIBS)

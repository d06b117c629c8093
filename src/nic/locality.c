/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds how far each port is from the CPUs that this process may run on. */

#include <errno.h>
#include <stdio.h>

#include "src/nic/filter.h"

#if HAVE_HWLOC
#include <hwloc.h>

struct place {
	hwloc_topology_t topology;
	hwloc_bitmap_t cpus;
	struct hwloc_distances_s *latencies; /* This is NULL if the firmware reports none. */
};

static bool is_own(const struct place *place, hwloc_obj_t node)
{
	return hwloc_bitmap_intersects(node->cpuset, place->cpus);
}

static uint64_t distance_to(const struct place *place, int numa)
{
	hwloc_obj_t node = NULL, from = NULL;
	uint64_t least = NIC_DISTANCE_UNKNOWN - 1;
	bool everywhere = true;

	if (numa >= 0)
		node = hwloc_get_numanode_obj_by_os_index(place->topology, (unsigned int)numa);
	while ((from = hwloc_get_next_obj_by_type(place->topology, HWLOC_OBJ_NUMANODE, from))) {
		hwloc_uint64_t there, back;

		if (!is_own(place, from))
			everywhere &= hwloc_bitmap_iszero(from->cpuset);
		else if (node && place->latencies &&
			 !hwloc_distances_obj_pair_values(place->latencies, from, node, &there,
							  &back))
			least = min_u64(least, there);
	}
	/* To a process that may run on every node, even a port on an unknown one is local. */
	if (everywhere || (node && is_own(place, node)))
		return 0;
	return node ? least : NIC_DISTANCE_UNKNOWN;
}

static int find_place(struct place *place)
{
	unsigned int count = 1;

	/* A rank's cgroup may hide the NUMA node that a port is on. */
	if (hwloc_topology_set_flags(place->topology, HWLOC_TOPOLOGY_FLAG_WHOLE_SYSTEM) ||
	    hwloc_topology_load(place->topology) || !(place->cpus = hwloc_bitmap_alloc()) ||
	    hwloc_get_cpubind(place->topology, place->cpus, HWLOC_CPUBIND_PROCESS))
		return -1;
	if (hwloc_distances_get_by_type(place->topology, HWLOC_OBJ_NUMANODE, &count,
					&place->latencies, HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0) ||
	    !count)
		place->latencies = NULL;
	return 0;
}

int nic_distances(const struct fiscope_nic *ports, size_t count, uint64_t *distances, char *error)
{
	struct place place = { 0 };
	bool failed;

	if (hwloc_topology_init(&place.topology))
		return -ENOMEM;
	failed = find_place(&place);
	if (failed)
		snprintf(error, NIC_ERROR_SIZE,
			 "'numa=local': hwloc cannot tell where this process runs: %s",
			 strerror(errno));
	for (size_t i = 0; !failed && i < count; i++)
		distances[i] = distance_to(&place, ports[i].numa);
	if (place.latencies)
		hwloc_distances_release(place.topology, place.latencies);
	hwloc_bitmap_free(place.cpus);
	hwloc_topology_destroy(place.topology);
	return failed ? -EIO : 0;
}
#else
int nic_distances(const struct fiscope_nic *ports UNUSED, size_t count UNUSED,
		  uint64_t *distances UNUSED, char *error)
{
	snprintf(error, NIC_ERROR_SIZE,
		 "'numa=local' needs hwloc: install libhwloc-dev and build fiscope again");
	return -ENOTSUP;
}
#endif

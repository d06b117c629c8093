/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "prov/mpi/queries.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"

#define MAX_VERSION_LENGTH 8192
#define MAX_ERROR_LENGTH 1024
/* Version 2 of Open MPI's component structure has the component's name at this offset. */
#define COMPONENT_NAME_OFFSET 84

/* A handle that is an int fills the low half of a zeroed uintptr_t. */
#define QUERIES(row)                                                                               \
	row(Initialized, int *) row(Query_thread, int *) row(Get_library_version, char *, int *)   \
		row(Comm_get_parent, uintptr_t *) row(Comm_rank, uintptr_t, int *) row(            \
			Comm_size, uintptr_t,                                                      \
			int *) row(Comm_test_inter, uintptr_t,                                     \
				   int *) row(Comm_remote_size, uintptr_t,                         \
					      int *) row(Comm_group, uintptr_t, uintptr_t *)       \
			row(Comm_remote_group, uintptr_t, uintptr_t *) row(                        \
				Win_get_group, uintptr_t,                                          \
				uintptr_t *) row(Group_size, uintptr_t,                            \
						 int *) row(Group_translate_ranks, uintptr_t, int, \
							    const int *, uintptr_t, int *)         \
				row(Group_free, uintptr_t *) row(Topo_test, uintptr_t, int *) row( \
					Cartdim_get, uintptr_t, int *) row(Graph_neighbors_count,  \
									   uintptr_t, int, int *)  \
					row(Dist_graph_neighbors_count, uintptr_t, int *, int *,   \
					    int *) row(Type_size_x, uintptr_t, int64_t *)          \
						row(Get_elements_x, const void *, uintptr_t,       \
						    int64_t *)                                     \
							row(Test_cancelled, const void *, int *)   \
								row(Error_class, int, int *)       \
									row(Error_string, int,     \
									    char *, int *)

static struct {
#define ROW(name, ...) int (*name)(__VA_ARGS__);
	QUERIES(ROW)
#undef ROW
} pmpi;

static const char *open_mpi_pml;

bool queries_bind(const struct dl_phdr_info *library)
{
	bool found = true;

#define ROW(name, ...) \
	found &= !!(*(void **)&pmpi.name = module_address_of(library, "PMPI_" #name));
	QUERIES(ROW)
#undef ROW
	open_mpi_pml = module_address_of(library, "mca_pml_base_selected_component");
	return found;
}

bool query_is_initialized(void)
{
	int initialized = 0;

	pmpi.Initialized(&initialized);
	return initialized;
}

/* Copies the rest of the line that has the label, if there is such a line. */
static void copy_labelled(char *to, size_t size, const char *prefix, const char *text,
			  const char *label)
{
	const char *value = strstr(text, label);

	if (!value)
		return;
	value += strlen(label);
	value += strspn(value, " \t:");
	snprintf(to, size, "%s%.*s", prefix, (int)strcspn(value, "\n"), value);
}

static void describe_library(struct record_mpi_layer *record)
{
	char *version = calloc(1, MAX_VERSION_LENGTH);
	int len;

	if (!version)
		return;
	pmpi.Get_library_version(version, &len);
	snprintf(record->library, sizeof(record->library), "%.*s", (int)strcspn(version, ",\n"),
		 version);
	copy_labelled(record->library, sizeof(record->library), "MPICH ", version, "MPICH Version");
	copy_labelled(record->transport, sizeof(record->transport), "", version, "MPICH Device");
	if (open_mpi_pml && *(const int *)(const void *)open_mpi_pml == 2)
		snprintf(record->transport, sizeof(record->transport), "pml %.32s",
			 open_mpi_pml + COMPONENT_NAME_OFFSET);
	free(version);
}

uintptr_t query_parent(void)
{
	uintptr_t parent = 0;

	pmpi.Comm_get_parent(&parent);
	return parent;
}

void query_process(struct record_mpi_layer *record)
{
	struct shape world = query_shape(abi.comm_world);
	int level = 0;

	pmpi.Query_thread(&level);
	STORE(record->rank, world.rank);
	STORE(record->size, world.size);
	STORE(record->flags, record->flags |
				     (level == abi.thread_multiple ? LAYER_THREAD_MULTIPLE : 0) |
				     (query_parent() != abi.comm_null ? LAYER_SPAWNED : 0));
	describe_library(record);
}

struct shape query_shape(uintptr_t comm)
{
	struct shape shape = { 0 };
	int is_inter = 0;

	pmpi.Comm_rank(comm, &shape.rank);
	pmpi.Comm_size(comm, &shape.size);
	pmpi.Comm_test_inter(comm, &is_inter);
	if (is_inter)
		pmpi.Comm_remote_size(comm, &shape.remote_size);
	shape.kind = is_inter ? COMM_INTER : COMM_INTRA;
	return shape;
}

/* No group is kept, since MPI would report it as leaked. */
static uintptr_t group_of(uintptr_t handle, enum group_source source)
{
	uintptr_t group = 0;

	(source == GROUP_OF_WINDOW ? pmpi.Win_get_group :
	 source == GROUP_REMOTE	   ? pmpi.Comm_remote_group :
				     pmpi.Comm_group)(handle, &group);
	return group;
}

void query_world_ranks(uintptr_t handle, enum group_source source, int count, const int *ranks,
		       int *world_ranks)
{
	uintptr_t group = group_of(handle, source), world = group_of(abi.comm_world, GROUP_LOCAL);

	pmpi.Group_translate_ranks(group, count, ranks, world, world_ranks);
	pmpi.Group_free(&world);
	pmpi.Group_free(&group);
	for (int i = 0; i < count; i++)
		if (world_ranks[i] < 0)
			world_ranks[i] = RANK_UNKNOWN;
}

void query_members(uintptr_t group, uintptr_t window, void (*visit)(int rank, void *arg), void *arg)
{
	uintptr_t whole = group_of(window, GROUP_OF_WINDOW);
	int size = 0, rank;

	pmpi.Group_size(group, &size);
	for (int member = 0; member < size; member++)
		if (!pmpi.Group_translate_ranks(group, 1, &member, whole, &rank))
			visit(rank, arg);
	pmpi.Group_free(&whole);
}

int query_out_degree(uintptr_t comm, int rank)
{
	int topology = 0, degree = 0, unused;

	pmpi.Topo_test(comm, &topology);
	if (topology == abi.topology_cart && !pmpi.Cartdim_get(comm, &degree))
		degree *= 2;
	else if (topology == abi.topology_graph)
		pmpi.Graph_neighbors_count(comm, rank, &degree);
	else if (topology == abi.topology_dist_graph)
		pmpi.Dist_graph_neighbors_count(comm, &unused, &degree, &unused);
	return degree;
}

uint64_t query_type_size(uintptr_t datatype)
{
	int64_t size = -1;

	pmpi.Type_size_x(datatype, &size);
	return size < 0 ? SIZE_UNKNOWN : (uint64_t)size;
}

uint64_t query_opaque_status_bytes(const void *status)
{
	int64_t bytes = 0;

	pmpi.Get_elements_x(status, abi.byte, &bytes);
	return bytes < 0 ? 0 : (uint64_t)bytes;
}

bool query_was_cancelled(const void *status)
{
	int cancelled = 0;

	pmpi.Test_cancelled(status, &cancelled);
	return cancelled;
}

int query_error_class(int error)
{
	pmpi.Error_class(error, &error);
	return error;
}

void query_error_text(int error_class, char *text, size_t size)
{
	char whole[MAX_ERROR_LENGTH] = "";
	int len;

	pmpi.Error_string(error_class, whole, &len);
	text_copy(text, size, whole);
}

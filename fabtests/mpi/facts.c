/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Prints the MPI blocks of a job's records, one JSON object to a line. */

#include <inttypes.h>
#include <stdio.h>

#include "src/record/mpi.h"
#include "src/record/reader.h"

#define BEGIN(type) printf("{\"block\": \"%s\", \"process\": %d", type, header->rank)
#define NUMBER(block, member) printf(", \"" #member "\": %" PRId64, (int64_t)(block)->member)
#define TEXT(name, text) printf(", \"" name "\": \"%s\"", text)
#define END() puts("}")

static void print_calls(const struct record_header *header)
{
	RECORD_EACH (record_mpi_layer, layer, header, BLOCK_MPI_LAYER) {
		BEGIN("layer"), NUMBER(layer, attachment), NUMBER(layer, flags),
			NUMBER(layer, size);
		NUMBER(layer, inside_ns), NUMBER(layer, init_ended), NUMBER(layer, finalize_began);
		TEXT("library", layer->library), NUMBER(header, used), END();
	}
	RECORD_EACH (record_mpi_thread, thread, header, BLOCK_MPI_THREAD) {
		BEGIN("thread"), NUMBER(thread, calls), NUMBER(thread, ns), END();
	}
	RECORD_EACH (record_mpi_site, site, header, BLOCK_MPI_SITE) {
		BEGIN("site"), TEXT("call", mpi_calls[site->call].name), NUMBER(site, count);
		NUMBER(site, sent_bytes), NUMBER(site, received_bytes), NUMBER(site, errors);
		NUMBER(site, empty), NUMBER(site, flags), NUMBER(site, depth), NUMBER(site, ns);
		NUMBER(&site->fabric, transfers), NUMBER(&site->fabric, bytes), END();
	}
	RECORD_EACH (record_mpi_error, error, header, BLOCK_MPI_ERROR) {
		BEGIN("error"), TEXT("call", mpi_calls[error->op.call].name);
		NUMBER(error, is_truncation), NUMBER(&error->op, bytes), END();
	}
}

static void print_objects(const struct record_header *header)
{
	RECORD_EACH (record_mpi_comm, comm, header, BLOCK_MPI_COMM) {
		BEGIN("comm"), NUMBER(comm, id), NUMBER(comm, key), NUMBER(comm, flags);
		NUMBER(comm, size), NUMBER(comm, remote_size), NUMBER(comm, collectives);
		NUMBER(&comm->latest[comm->collectives % MPI_LATEST_COLLECTIVES], digest);
		TEXT("name", comm->name), END();
		for (size_t i = 0; i < MPI_LATEST_COLLECTIVES; i++) {
			BEGIN("collective"), NUMBER(comm, key),
				NUMBER(&comm->latest[i], counts_sum);
			TEXT("call", mpi_calls[comm->latest[i].signature.call].name), END();
		}
	}
	RECORD_EACH (record_mpi_channel, channel, header, BLOCK_MPI_CHANNEL) {
		BEGIN("channel"), NUMBER(channel, comm), NUMBER(channel, peer),
			NUMBER(channel, tag);
		NUMBER(channel, sent), NUMBER(channel, sent_bytes), NUMBER(channel, received);
		NUMBER(channel, received_bytes), NUMBER(channel, lock), END();
	}
	RECORD_EACH (record_mpi_request, request, header, BLOCK_MPI_REQUEST) {
		BEGIN("request"), NUMBER(request, state), END();
	}
}

static void print_record(const char *path, void *status)
{
	struct record record;
	const char *problem = record_load(&record, path);

	if (problem) {
		fprintf(stderr, "%s: %s\n", path, problem);
		*(int *)status = 1;
		return;
	}
	print_calls(record.header);
	print_objects(record.header);
	record_free(&record);
}

int main(int argc, char **argv)
{
	int status = 0;

	return argc != 2 || record_dir_each(argv[1], print_record, &status) < 0 || status;
}

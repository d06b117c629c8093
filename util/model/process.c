/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/model/process.h"

#include <signal.h>
#include <stdlib.h>

#include "src/record/mpi.h"
#include "src/text/text.h"
#include "util/model/job.h"

/* The main domain is the last that carried traffic, or else the last that was opened. */
static const struct record_domain *main_domain(const struct record_header *header)
{
	static const struct record_domain none;
	const struct record_domain *last = &none;

	RECORD_EACH (record_domain, domain, header, BLOCK_DOMAIN)
		if (!domain->inner && (domain->carried || !last->carried))
			last = domain;
	return last;
}

static uint64_t count_pending(const struct record_header *header)
{
	uint64_t pending = 0;

	RECORD_EACH (record_transfers, block, header, BLOCK_TRANSFERS)
		for (size_t i = 0; i < record_transfer_count(block); i++)
			pending += transfer_state(&block->entries[i]) == TRANSFER_PENDING &&
				   !(block->entries[i].flags & TRANSFER_INNER);
	return pending;
}

static void read_mpi_layer(struct process *process, const struct record_header *header)
{
	static const enum layer_state states[MPI_ATTACHMENT_COUNT] = {
		[MPI_ATTACHED] = LAYER_ATTACHED,	[MPI_TURNED_OFF] = LAYER_TURNED_OFF,
		[MPI_IS_STATIC] = LAYER_MET_STATIC_MPI, [MPI_IS_UNKNOWN] = LAYER_MET_UNKNOWN_MPI,
		[MPI_IS_PROTECTED] = LAYER_REFUSED,
	};
	const struct record_mpi_layer *layer = record_next(header, NULL, BLOCK_MPI_LAYER);

	process->mpi_layer = layer		 ? states[layer->attachment] :
			     header->version < 3 ? LAYER_PREDATED :
						   LAYER_ABSENT;
	process->mpi_layer_flags = layer ? layer->flags : 0;
	process->mpi_library = must_format("%s", layer ? layer->library : "");
	process->mpi_transport = must_format("%s", layer ? layer->transport : "");
}

static struct peer identify(const struct address_book *book, const char *host,
			    struct address address)
{
	const struct member *member = address_book_find(book, host, &address);

	return (struct peer){ .rank = member ? member->rank : NO_RANK,
			      .on_same_host = member && !strcmp(member->host, host),
			      .address = address };
}

static void peer_table_read(struct peer_table *table, const struct record *record,
			    const struct address_book *book)
{
	size_t count = 0;

	RECORD_EACH (record_peer, block, record->header, BLOCK_PEER)
		count++;
	*table = (struct peer_table){ .list = must_calloc(count, sizeof(*table->list)) };
	RECORD_EACH (record_peer, block, record->header, BLOCK_PEER) {
		table->list[--count] =
			identify(book, record->header->host,
				 address_parse(block->addr_format, block->address, block->len));
		must_put(&table->by_id, block->id, &table->list[count]);
	}
}

void process_reopen(const struct job *job, struct process *copy, struct record *record)
{
	const char *problem = record_load(record, copy->path);

	if (problem) {
		say("cannot read %s a second time: %s", copy->path, problem);
		quick_exit(EXIT_FAILURE);
	}
	peer_table_read(&copy->peers, record, &job->book);
}

void process_close(struct process *process, struct record *record)
{
	free(process->peers.list);
	map_free(&process->peers.by_id);
	record_free(record);
}

struct peer peer_at(const struct job *job, const struct process *process,
		    const struct record_address *address)
{
	return identify(&job->book, process->host,
			address_parse(address->format, address->bytes,
				      min_u64(address->len, sizeof(address->bytes))));
}

const struct peer *peer_of(const struct process *process, uint32_t id)
{
	static const struct peer anyone = { .rank = NO_RANK };
	static const struct peer unknown = { .rank = NO_RANK, .address.text = "unknown" };
	static const struct peer removed = { .rank = NO_RANK, .address.text = "departed peers" };
	const struct peer *peer =
		id == PEER_REMOVED ? &removed : map_get(&process->peers.by_id, id);

	return !id ? &anyone : peer ? peer : &unknown;
}

void process_read(struct process *process, const struct record *record,
		  const struct address_book *book)
{
	const struct record_header *header = record->header;
	const struct record_domain *domain = main_domain(header);
	uint64_t silence =
		header->flags & RECORD_IDLE ? 0 : elapsed(header->heartbeat, record->now);

	process->pid = header->pid;
	process->state = record->state;
	process->exit_status = header->exit_status ? (uint8_t)header->exit_status : -1;
	process->signal = (int)(header->end_signal % NSIG);
	process->outstanding = record->state == PROCESS_EXITED ? count_pending(header) : 0;
	process->stopped_for = silence >= STOPPED_AFTER_NS ? silence : 0;
	process->flags = header->flags;
	process->started = header->started + header->wall_offset;
	process->duration = elapsed(header->started, record->now);
	process->starved = header->starved;
	process->libfabric_version = header->libfabric_version;
	process->mpi = (enum record_mpi)header->mpi;
	process->mpi_traits = header->mpi_traits;
	read_mpi_layer(process, header);
	process->host = must_format("%s", header->host);
	process->job = must_format("%s", header->job);
	process->command = must_format("%s", header->command);
	process->program = must_format("%s", header->program);
	process->provider = must_format("%s", domain->provider);
	process->domain = must_format("%s", domain->name);
	peer_table_read(&process->peers, record, book);
}

const char *process_condition(const struct process *process)
{
	return process->stopped_for ? "stopped" : process_state_name(process->state);
}

uint64_t process_lifetime(const struct process *process)
{
	uint64_t began = process->startup.began;

	return process->duration + (began ? elapsed(began, process->started) : 0);
}

uint64_t process_progress(const struct process *process, uint64_t from, uint64_t to)
{
	const struct thread *counted = process->profile.counted;
	uint64_t calls = 0;

	if (!counted || !counted->is_exact)
		return series_between(&process->traffic.transfers, from, to);
	THREAD_EACH (thread, &process->profile)
		calls += thread->is_counted ? series_between(&thread->calls, from, to) : 0;
	return calls;
}

void process_free(struct process *process)
{
	free(process->mpi_library);
	free(process->mpi_transport);
	free(process->host);
	free(process->job);
	free(process->command);
	free(process->program);
	free(process->provider);
	free(process->domain);
	map_free(&process->communicators);
}

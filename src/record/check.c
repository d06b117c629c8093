/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Records come from other machines and from killed processes: nothing in one is trusted. */

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "src/record/computing.h"
#include "src/record/format1.h"
#include "src/record/mpi.h"
#include "src/record/progress.h"
#include "src/record/reader.h"
#include "src/record/samples.h"
#include "src/record/setup.h"
#include "src/record/symptoms.h"
#include "src/text/secrets.h"
#include "src/text/text.h"

static_assert(sizeof(struct record_header) <= RECORD_HEADER_SIZE, "header size");

static const size_t least_size[BLOCK_TYPE_COUNT] = {
	[BLOCK_COUNTS] = sizeof(struct record_counts),
	[BLOCK_OCTAVE] = sizeof(struct record_octave),
	[BLOCK_TRANSFERS] = sizeof(struct record_transfers),
	[BLOCK_PEER] = sizeof(struct record_peer),
	[BLOCK_NAME] = sizeof(struct record_peer),
	[BLOCK_DOMAIN] = sizeof(struct record_domain),
	[BLOCK_ERROR] = sizeof(struct record_error),
	[BLOCK_STALL] = sizeof(struct record_stall),
	[BLOCK_GAP] = sizeof(struct record_gap),
	[BLOCK_BUFFERS] = sizeof(struct record_buffers),
	[BLOCK_PROGRESS] = sizeof(struct record_progress),
	[BLOCK_RAIL] = sizeof(struct record_rail),
	[BLOCK_MEMORY] = sizeof(struct record_memory),
	[BLOCK_PORT] = sizeof(struct record_port),
	[BLOCK_PORT_COUNTER] = sizeof(struct record_port_counter),
	[BLOCK_RULE] = sizeof(struct record_rule) + 2,
	[BLOCK_NOTE] = sizeof(struct record_note) + 1,
	[BLOCK_COUNTER] = sizeof(struct record_note) + 1,
	[BLOCK_MODULE] = sizeof(struct record_module) + 1,
	[BLOCK_STACK] = sizeof(struct record_stack),
	[BLOCK_THREAD] = sizeof(struct record_thread),
	[BLOCK_SAMPLES] = sizeof(struct record_samples),
	[BLOCK_ACTIVITY] = sizeof(struct record_activity),
	[BLOCK_LOCAL_WORK] = sizeof(struct record_local_work),
	[BLOCK_SENT] = sizeof(struct record_sent),
	[BLOCK_GROWTH] = sizeof(struct record_growth),
	[BLOCK_PROBE] = sizeof(struct record_probe),
	[BLOCK_CNTR] = sizeof(struct record_cntr),
	[BLOCK_CONNECTS] = sizeof(struct record_connects),
	[BLOCK_FAILURE] = sizeof(struct record_failure),
	[BLOCK_MPI_LAYER] = sizeof(struct record_mpi_layer),
	[BLOCK_MPI_SITE] = sizeof(struct record_mpi_site),
	[BLOCK_MPI_THREAD] = sizeof(struct record_mpi_thread),
	[BLOCK_MPI_SERIES] = sizeof(struct record_mpi_series),
	[BLOCK_MPI_REQUEST] = sizeof(struct record_mpi_request),
	[BLOCK_MPI_COMM] = sizeof(struct record_mpi_comm),
	[BLOCK_MPI_SIGNATURE_COUNT] = sizeof(struct record_mpi_signature_count),
	[BLOCK_MPI_CHANNEL] = sizeof(struct record_mpi_channel),
	[BLOCK_MPI_ERROR] = sizeof(struct record_mpi_error),
	[BLOCK_SETTING] = sizeof(struct record_setting) + 1,
	[BLOCK_LIMITS] = sizeof(struct record_limits),
	[BLOCK_PEAKS] = sizeof(struct record_peaks),
	[BLOCK_UNUSED_NIC] = sizeof(struct record_unused_nic),
	[BLOCK_STARTUP] = sizeof(struct record_startup),
	[BLOCK_WARNINGS] = sizeof(struct record_warnings),
	[BLOCK_MPI_VISITS] = sizeof(struct record_mpi_visits),
	[BLOCK_MPI_COMPUTING] = sizeof(struct record_mpi_computing),
	[BLOCK_BINDING] = sizeof(struct record_binding),
	[BLOCK_MARKS] = sizeof(struct record_marks),
	[BLOCK_MESSAGE_SAMPLES] = sizeof(struct record_message_samples),
	[BLOCK_PAUSES] = sizeof(struct record_pauses),
};

static void sanitize(char *text, size_t size)
{
	text[size - 1] = '\0';
	text_make_printable(text);
}

#define SANITIZE(array) sanitize(array, sizeof(array))

static bool is_valid_category(const struct category *category)
{
	return category->code < FISCOPE_OP_LIMIT && category->cause < FISCOPE_OP_LIMIT &&
	       category->size_class < SIZE_CLASS_COUNT;
}

/* The core sets an entry's ignore bits only for receives, so a transmit's may be stale. */
static bool check_transfers(struct record_transfers *table)
{
	for (size_t i = 0; i < record_transfer_count(table); i++) {
		if (table->entries[i].code > FISCOPE_OP_TRANSFER_MAX)
			return false;
		if (!(fiscope_op_traits(table->entries[i].code) & FISCOPE_RECV))
			table->entries[i].ignore = 0;
	}
	return true;
}

static bool check_rule(struct record_rule *rule)
{
	size_t room = rule->block.size - sizeof(*rule);
	size_t name_size = strnlen(rule->strings, room) + 1;

	if (name_size >= room)
		return false;
	SANITIZE(rule->backend);
	sanitize(rule->strings, name_size);
	sanitize(rule->strings + name_size, room - name_size);
	return rule->outcome <= FISCOPE_RULE_REFUSED;
}

/* The path is not made printable, since a reader opens the file by it. */
static bool check_module(struct record_module *module)
{
	module->path[module->block.size - sizeof(*module) - 1] = '\0';
	return module->build_id_len <= BUILD_ID_MAX;
}

static bool check_stack(const struct record_stack *stack)
{
	return stack->code < FISCOPE_OP_LIMIT && stack->depth <= STACK_DEPTH_MAX &&
	       sizeof(*stack) + stack->depth * sizeof(stack->frames[0]) <= stack->block.size;
}

static bool check_thread(const struct record_thread *thread)
{
	return thread->level <= SLOT_LEVEL_MAX && thread->in_call_code < FISCOPE_OP_LIMIT &&
	       thread->sample_count <= SAMPLE_BLOCKS_PER_THREAD * SAMPLES_PER_BLOCK;
}

static bool check_mpi_layer(struct record_mpi_layer *layer)
{
	SANITIZE(layer->library);
	SANITIZE(layer->transport);
	return layer->attachment < MPI_ATTACHMENT_COUNT;
}

static bool check_mpi_site(const struct record_mpi_site *site)
{
	return site->call < MPI_CALL_COUNT && site->depth <= MPI_SITE_DEPTH &&
	       sizeof(*site) + site->depth * sizeof(site->frames[0]) <= site->block.size;
}

static bool check_mpi_thread(const struct record_mpi_thread *thread)
{
	for (size_t i = 0; i < MPI_LATEST_CALLS; i++)
		if (thread->latest[i].call >= MPI_CALL_COUNT)
			return false;
	return thread->level <= MPI_LEVEL_MAX && thread->computing_level <= MPI_LEVEL_MAX &&
	       thread->computing_samples <= COMPUTING_BLOCKS * COMPUTING_PER_BLOCK &&
	       thread->function_sampling < FUNCTION_SAMPLING_COUNT &&
	       thread->points <= MPI_SERIES_BLOCKS * MPI_POINTS_PER_BLOCK;
}

/* Returns false for a NaN too. */
static bool is_duration(float ns)
{
	return ns >= 0 && ns < (float)INT64_MAX;
}

static bool check_mpi_visits(const struct record_mpi_visits *block)
{
	for (size_t i = 0; i < VISIT_SAMPLES; i++)
		if (!is_duration(block->visits[i].outside_ns) ||
		    !is_duration(block->visits[i].inside_ns))
			return false;
	return true;
}

static bool check_mpi_computing(const struct record_mpi_computing *block)
{
	for (const struct record_computing_sample *sample = block->samples;
	     sample < block->samples + COMPUTING_PER_BLOCK; sample++)
		if (sample->state >= CPU_STATE_COUNT || sample->depth > COMPUTING_DEPTH ||
		    !is_duration(sample->stretch_ns) || !is_duration(sample->interval_outside_ns))
			return false;
	return block->index < COMPUTING_BLOCKS;
}

static bool check_mpi_request(const struct record_mpi_request *request)
{
	return request->state < REQUEST_STATE_COUNT && request->op.call < MPI_CALL_COUNT;
}

static bool check_mpi_comm(struct record_mpi_comm *comm)
{
	SANITIZE(comm->name);
	for (size_t i = 0; i < MPI_LATEST_COLLECTIVES; i++)
		if (comm->latest[i].signature.call >= MPI_CALL_COUNT)
			return false;
	return comm->kind < COMM_KIND_COUNT && comm->size >= 0 && comm->remote_size >= 0;
}

static bool check_mpi_error(struct record_mpi_error *error)
{
	SANITIZE(error->text);
	return error->op.call < MPI_CALL_COUNT;
}

static bool check_message_samples(const struct record_message_samples *block)
{
	return block->level <= MESSAGE_LEVEL_MAX && block->count <= MESSAGE_SAMPLES;
}

static bool check_setting(struct record_setting *setting)
{
	SANITIZE(setting->name);
	sanitize(setting->value, setting->block.size - sizeof(*setting));
	return setting->status <= SETTING_UNDEFINED;
}

static void sanitize_limits(struct record_limits *limits)
{
	SANITIZE(limits->provider);
	SANITIZE(limits->domain);
}

static void sanitize_unused_nic(struct record_unused_nic *nic)
{
	SANITIZE(nic->link);
	SANITIZE(nic->device);
	SANITIZE(nic->driver);
}

static void sanitize_warnings(struct record_warnings *warnings)
{
	for (size_t i = 0; i < WARNINGS_KEPT; i++) {
		SANITIZE(warnings->entries[i].provider);
		SANITIZE(warnings->entries[i].function);
		SANITIZE(warnings->entries[i].text);
	}
}

/* Returns whether the block is valid, and makes its text safe to print. */
static bool check_block(void *block, enum block_type type, size_t size)
{
	struct record_port_counter *counter = block;
	struct record_octave *octave = block;
	struct record_domain *domain = block;
	struct record_error *error = block;
	struct record_peer *peer = block;
	struct record_port *port = block;
	struct record_rail *rail = block;
	struct record_note *note = block;

	switch (type) {
	case BLOCK_COUNTS:
	case BLOCK_STALL:
	case BLOCK_PROBE:
	case BLOCK_FAILURE:
		return is_valid_category((const void *)((struct block *)block + 1));
	case BLOCK_OCTAVE:
		return is_valid_category(&octave->category) && octave->metric < METRIC_COUNT &&
		       octave->index < OCTAVE_COUNT;
	case BLOCK_TRANSFERS:
		return check_transfers(block);
	case BLOCK_PEER:
	case BLOCK_NAME:
		return peer->len <= size - sizeof(*peer);
	case BLOCK_DOMAIN:
		SANITIZE(domain->provider);
		SANITIZE(domain->name);
		return true;
	case BLOCK_ERROR:
		SANITIZE(error->message);
		return is_valid_category(&error->category) && error->error >= 0;
	case BLOCK_RAIL:
		SANITIZE(rail->provider);
		SANITIZE(rail->domain);
		return true;
	case BLOCK_PORT:
		SANITIZE(port->device);
		SANITIZE(port->netdev);
		return true;
	case BLOCK_PORT_COUNTER:
		SANITIZE(counter->device);
		SANITIZE(counter->name);
		return true;
	case BLOCK_RULE:
		return check_rule(block);
	case BLOCK_NOTE:
	case BLOCK_COUNTER:
		SANITIZE(note->name);
		sanitize(note->text, size - sizeof(*note));
		return true;
	case BLOCK_MODULE:
		return check_module(block);
	case BLOCK_STACK:
		return check_stack(block);
	case BLOCK_THREAD:
		return check_thread(block);
	case BLOCK_MPI_LAYER:
		return check_mpi_layer(block);
	case BLOCK_MPI_SITE:
		return check_mpi_site(block);
	case BLOCK_MPI_THREAD:
		return check_mpi_thread(block);
	case BLOCK_MPI_VISITS:
		return check_mpi_visits(block);
	case BLOCK_MPI_COMPUTING:
		return check_mpi_computing(block);
	case BLOCK_MPI_REQUEST:
		return check_mpi_request(block);
	case BLOCK_MPI_COMM:
		return check_mpi_comm(block);
	case BLOCK_MPI_SIGNATURE_COUNT:
		return ((const struct record_mpi_signature_count *)block)->signature.call <
		       MPI_CALL_COUNT;
	case BLOCK_MPI_ERROR:
		return check_mpi_error(block);
	case BLOCK_MESSAGE_SAMPLES:
		return check_message_samples(block);
	case BLOCK_SETTING:
		return check_setting(block);
	case BLOCK_LIMITS:
		sanitize_limits(block);
		return true;
	case BLOCK_UNUSED_NIC:
		sanitize_unused_nic(block);
		return true;
	case BLOCK_WARNINGS:
		sanitize_warnings(block);
		return true;
	default:
		return true;
	}
}

static bool blocks_fit(const struct record_header *header)
{
	for (size_t at = RECORD_HEADER_SIZE, size; at < header->used; at += size) {
		size = ((const struct block *)(const void *)((const char *)header + at))->size;
		if (!size || size % RECORD_ALIGNMENT || size > header->used - at)
			return false;
	}
	return true;
}

static const char *check_blocks(struct record_header *header)
{
	for (size_t at = RECORD_HEADER_SIZE; at < header->used;) {
		struct block *block = (struct block *)(void *)((char *)header + at);

		if (block->type < BLOCK_TYPE_COUNT &&
		    (block->size < least_size[block->type] ||
		     !check_block(block, block->type, block->size)))
			return "it is damaged: a block holds an impossible value";
		at += block->size;
	}
	return NULL;
}

static const char *check(struct record_header *header, size_t len)
{
	if (len < sizeof(header->magic) + sizeof(header->version) ||
	    memcmp(header->magic, RECORD_MAGIC, sizeof(header->magic)) != 0)
		return len ? "it is not a fiscope record" : "it is empty";
	if (header->version && !(header->version & 0xffff))
		return "it was written on a machine of the other byte order";
	if (header->version > RECORD_VERSION)
		return "it was written by a newer fiscope; upgrade to read it";
	if (len < RECORD_HEADER_SIZE || header->used > len)
		return "it is cut short";
	if (!header->version || header->used < RECORD_HEADER_SIZE ||
	    header->used % RECORD_ALIGNMENT)
		return "it is damaged: the header holds an impossible value";
	SANITIZE(header->host);
	SANITIZE(header->job);
	SANITIZE(header->clock);
	SANITIZE(header->pmu);
	SANITIZE(header->hooks);
	SANITIZE(header->command);
	SANITIZE(header->program);
	header->local_path[sizeof(header->local_path) - 1] = '\0';
	header->shared_path[sizeof(header->shared_path) - 1] = '\0';
	return blocks_fit(header) ? NULL : "it is damaged: a block has an impossible size";
}

/* Formats 1 and 2 hold the command line as it was typed. */
static void mask_old_command(struct record_header *header)
{
	char typed[sizeof(header->command)];

	TEXT_COPY(typed, header->command);
	secrets_mask_line(header->command, sizeof(header->command), typed);
	typed[strcspn(typed, " ")] = '\0';
	record_name_program(header, typed);
}

static bool ended_itself(const struct record_header *header)
{
	return !header->end_signal &&
	       (header->flags & (RECORD_EXITED | RECORD_EXECS) || header->exit_status);
}

const char *record_adopt(struct record *record, void *bytes, size_t len)
{
	const char *problem = check(bytes, len);

	*record = (struct record){ .header = bytes };
	if (!problem && record->header->version == 1) {
		record->header = record_from_format1(bytes);
		free(bytes);
		if (!record->header)
			return strerror(ENOMEM);
	}
	if (problem || (problem = check_blocks(record->header))) {
		record_free(record);
		return problem;
	}

	if (record->header->version < 3)
		mask_old_command(record->header);
	record->state = ended_itself(record->header) ? PROCESS_EXITED : PROCESS_KILLED;
	record->now = record->header->heartbeat;
	return NULL;
}

void record_free(struct record *record)
{
	free(record->header);
	record->header = NULL;
}

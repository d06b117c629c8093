/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This writes Trace Event JSON, one event per line. Each rank has a track, which the format calls a
 * process, made of rows, which it calls threads. A slice is a bar on a row.
 */

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <fiscope/hook.h>

#include "util/timeline/timeline.h"

/* Row 0 holds a track's instants; its transmit rows, receive rows and threads follow. */
#define ROWS_PER_TRACK 1000
#define FIRST_THREAD_ROW (2 * MAX_ROWS + 1)
/* At this nesting depth the JSON writer adds no line breaks. */
#define ON_ONE_LINE 3

/* The format counts in microseconds. */
#define MICROSECONDS "%" PRIu64 ".%03u"
#define IN_MICROSECONDS(ns) (uint64_t)((ns) / NS_PER_US), (unsigned int)((ns) % NS_PER_US)

static void begin_event(struct timeline *timeline, char phase, struct anchor at)
{
	uint64_t time = elapsed(timeline->origin, at.time);

	printf("%s{\"ph\":\"%c\",\"pid\":%zu,\"tid\":%zu,\"ts\":" MICROSECONDS ",",
	       timeline->separator, phase, at.process->number,
	       at.process->number * ROWS_PER_TRACK + at.row, IN_MICROSECONDS(time));
	timeline->separator = ",\n";
}

static struct json begin_arguments(const char *name)
{
	struct json json = { .out = stdout, .depth = ON_ONE_LINE };

	json_string(&json, "name", name);
	json_open_object(&json, "args");
	return json;
}

static void end_arguments(struct json *json)
{
	json_close_object(json);
	putchar('}');
}

static void name_and_place(struct timeline *timeline, struct anchor at, bool whole_track,
			   const char *name, int64_t place)
{
	struct json json;

	begin_event(timeline, 'M', at);
	json = begin_arguments(whole_track ? "process_name" : "thread_name");
	json_string(&json, "name", name);
	end_arguments(&json);
	begin_event(timeline, 'M', at);
	json = begin_arguments(whole_track ? "process_sort_index" : "thread_sort_index");
	json_int(&json, "sort_index", place);
	end_arguments(&json);
}

void output_begin(struct timeline *timeline)
{
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", stdout);
	timeline->separator = "\n";
	for (size_t i = 0; i < timeline->process_count; i++) {
		const struct process *process = timeline->processes[i];
		struct anchor top = { .process = process };
		char *name;

		if (!process->shown)
			continue;
		name = must_format("rank %d (%s, pid %d)", process->rank, process->host,
				   process->pid);
		name_and_place(timeline, top, true, name, process->rank);
		if (timeline->is_traced)
			name_and_place(timeline, top, false, "events", 0);
		free(name);
	}
}

static bool is_shown(const struct timeline *timeline, const struct process *process, uint64_t start,
		     uint64_t end)
{
	return process->shown && elapsed(timeline->origin, end) >= timeline->from &&
	       elapsed(timeline->origin, start) <= timeline->to;
}

static uint64_t busy_until(const void *row)
{
	return ((const struct row *)row)->busy_until;
}

/* Returns how many rows are free at this time. */
static size_t free_rows(const struct rows *rows, uint64_t time)
{
	return LOWER_BOUND(rows->by_time, rows->count, busy_until, time + 1);
}

static unsigned int add_row(struct timeline *timeline, const struct process *process, bool receives)
{
	size_t count = process->rows[receives].count + 1;
	struct anchor row = { process, (unsigned int)(receives * MAX_ROWS + count), 0 };
	char name[32];

	snprintf(name, sizeof(name), "%s %zu", receives ? "receive" : "transmit", count);
	name_and_place(timeline, row, false, name, row.row);
	return row.row;
}

/* Takes the row that became free last. If all are busy, the slice starts when one becomes free. */
static void find_row(struct timeline *timeline, const struct slice *slice, struct anchor *start,
		     uint64_t *end)
{
	bool receives = fiscope_op_traits(slice->code) & FISCOPE_RECV;
	struct rows *rows = &slice->process->rows[receives];
	size_t place = free_rows(rows, start->time);

	if (!place && rows->count < MAX_ROWS) {
		start->row = add_row(timeline, slice->process, receives);
	} else {
		place -= !!place;
		start->row = rows->by_time[place].number;
		start->time = max_u64(start->time, rows->by_time[place].busy_until);
		memmove(&rows->by_time[place], &rows->by_time[place + 1],
			(--rows->count - place) * sizeof(struct row));
	}
	*end = max_u64(*end, start->time + 1);
	place = free_rows(rows, *end);
	memmove(&rows->by_time[place + 1], &rows->by_time[place],
		(rows->count++ - place) * sizeof(struct row));
	rows->by_time[place] = (struct row){ *end, start->row };
}

static void print_mpi_envelope(struct json *json, const struct slice *slice)
{
	struct mpi_envelope envelope = tag_envelope(
		slice->process->layout, slice->tag_arrived ? FISCOPE_OP_TSEND : slice->code,
		slice->tag, slice->ignore);

	if (!envelope.known)
		return;
	if (envelope.internal)
		json_string(json, "mpi_internal",
			    envelope.collective ? envelope.collective : "MPI");
	else if (envelope.any_tag)
		json_string(json, "mpi_tag", "any");
	else
		json_int(json, "mpi_tag", envelope.tag);
	if (envelope.has_communicator)
		json_uint(json, "mpi_communicator", envelope.communicator);
}

/*
 * This uses printf() for speed: there are millions of slices, and their usual arguments need no
 * escaping.
 */
static void print_arguments(const struct slice *slice, bool moved)
{
	struct json json = { .out = stdout, .depth = ON_ONE_LINE, .needs_comma = true };

	printf("\"args\":{\"id\":\"%" PRIu64 "\",\"len\":%" PRIu64, slice->id, slice->len);
	if (fiscope_op_traits(slice->code) & FISCOPE_TAGGED) {
		printf(",\"tag\":\"0x%" PRIx64 "\"", slice->tag);
		print_mpi_envelope(&json, slice);
	}
	if (slice->peer && slice->peer->owner)
		printf(",\"peer\":%d", slice->peer->owner->rank);
	else if (slice->peer)
		json_string(&json, "address", slice->peer->address.text);
	if (slice->label)
		json_uint(&json, "label", slice->label);
	if (slice->error)
		json_int(&json, "err", slice->error);
	if (slice->state)
		json_string(&json, "state", slice->state);
	if (moved)
		json_uint(&json, "true_duration_ns", elapsed(slice->start, slice->end));
	end_arguments(&json);
}

struct anchor output_slice(struct timeline *timeline, const struct slice *slice)
{
	struct anchor start = { .process = slice->process, .time = slice->start };
	uint64_t end = slice->end;

	if (!is_shown(timeline, slice->process, slice->start, slice->end))
		return (struct anchor){ 0 };
	find_row(timeline, slice, &start, &end);
	begin_event(timeline, 'X', start);
	printf("\"dur\":" MICROSECONDS ",\"cat\":\"transfer\",\"name\":\"%s\",",
	       IN_MICROSECONDS(end - start.time), fiscope_op_name(slice->code));
	print_arguments(slice, start.time != slice->start);
	timeline->totals.slices++;
	return start;
}

/*
 * Perfetto draws an arrow from the end of one slice to the start of another, which runs backwards
 * to a receive that was posted early. So each end gets a slice of its own, inside the transfer's.
 */
static void output_moment(struct timeline *timeline, struct anchor at, const char *name)
{
	begin_event(timeline, 'X', at);
	printf("\"dur\":0.001,\"cat\":\"message\",\"name\":\"%s\"}", name);
}

void output_arrow(struct timeline *timeline, struct anchor from, struct anchor to)
{
	uint64_t id = ++timeline->totals.arrows;

	output_moment(timeline, from, "departure");
	begin_event(timeline, 's', from);
	printf("\"cat\":\"message\",\"name\":\"message\",\"id\":%" PRIu64 "}", id);
	output_moment(timeline, to, "arrival");
	begin_event(timeline, 'f', to);
	printf("\"cat\":\"message\",\"name\":\"message\",\"id\":%" PRIu64 ",\"bp\":\"e\"}", id);
}

void output_instant(struct timeline *timeline, const struct process *process,
		    const struct event *event)
{
	struct json json;

	if (!is_shown(timeline, process, event->time, event->time))
		return;
	begin_event(timeline, 'i', (struct anchor){ .process = process, .time = event->time });
	fputs("\"s\":\"t\",\"cat\":\"event\",", stdout);
	json = begin_arguments(event->name);
	event_print(event, &json);
	end_arguments(&json);
}

void output_sampled_call(struct timeline *timeline, struct process *process,
			 const struct sampled_call *call)
{
	struct anchor start = { process, FIRST_THREAD_ROW + (unsigned int)call->row,
				max_u64(call->start, timeline->origin) };
	struct json json;
	char name[48] = "computing, sampled";

	if (start.row >= ROWS_PER_TRACK || call->end <= start.time ||
	    !is_shown(timeline, process, start.time, call->end))
		return;
	if (process->named_rows <= call->row) {
		process->named_rows = call->row + 1;
		if (!call->is_computing)
			snprintf(name, sizeof(name), "calls of thread %d, sampled", call->tid);
		name_and_place(timeline, (struct anchor){ process, start.row, 0 }, false, name,
			       (int64_t)start.row - ROWS_PER_TRACK);
	}
	begin_event(timeline, 'X', start);
	printf("\"dur\":" MICROSECONDS ",\"cat\":\"%s\",", IN_MICROSECONDS(call->end - start.time),
	       call->is_computing ? "computing" : "sampled");
	json = begin_arguments(call->name);
	if (call->caller)
		json_string(&json, "caller", call->caller);
	if (!call->is_computing)
		json_uint(&json, "waiting_ns", min_u64(call->waiting_ns, call->end - start.time));
	end_arguments(&json);
	timeline->totals.sampled_calls++;
}

void output_end(struct timeline *timeline, const char *clocks)
{
	struct json json = { .out = stdout, .depth = ON_ONE_LINE };

	fputs("\n],\n", stdout);
	json_open_object(&json, "otherData");
	json_string(&json, "clocks", clocks);
	json_uint(&json, "origin_unix_s", timeline->origin / NS_PER_S);
	json_uint(&json, "origin_unix_ns", timeline->origin % NS_PER_S);
	json_uint(&json, "events", timeline->totals.events);
	json_uint(&json, "lost_events", timeline->reader.lost_events);
	json_uint(&json, "lost_packets", timeline->reader.lost_packets);
	json_bool(&json, "damaged", timeline->reader.damaged);
	json_uint(&json, "slices", timeline->totals.slices);
	json_uint(&json, "arrows", timeline->totals.arrows);
	json_uint(&json, "sampled_calls", timeline->totals.sampled_calls);
	json_uint(&json, "ambiguous_receives", timeline->totals.ambiguous);
	json_uint(&json, "unmatched_receives", timeline->totals.unmatched);
	json_uint(&json, "least_skew_ns", timeline->totals.skew_ns);
	end_arguments(&json);
	putchar('\n');
}

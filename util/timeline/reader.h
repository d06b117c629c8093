/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_TIMELINE_READER_H
#define UTIL_TIMELINE_READER_H

/* This reads fiscope's events from every CTF trace below a directory, in order of time. */

#include "src/base/map.h"
#include "util/command/command.h"
#include "util/table/json_writer.h"

#define EVENT_KINDS(X) X(post) X(complete) X(abandon) X(process) X(open) X(object) X(name) X(peer)

/* clang-format off */
#define EVENT_FIELDS(X) \
	X(rank) X(pid) X(id) X(op) X(ep) X(cq) X(obj) X(parent) X(peer) X(len) X(tag) \
	X(ignore) X(data) X(flags) X(label) X(silent) X(entered) X(err) X(match) X(size) \
	X(late) X(cq_format) X(ep_type) X(dumped) X(addr_format) X(address) X(mpi)
/* clang-format on */

#define AS_KIND(name) EVENT_##name,
#define AS_FIELD(name) FIELD_##name,
enum event_kind { EVENT_KINDS(AS_KIND) EVENT_OTHER };
enum field { EVENT_FIELDS(AS_FIELD) FIELD_COUNT };

/*
 * A trace lacks no event that is later than both began and last_loss, as far as it has been read.
 */
struct coverage {
	/* This is the latest start of any CPU's buffer; in an LTTng snapshot they differ. */
	uint64_t began;
	uint64_t last_loss;
};

struct event {
	enum event_kind kind;
	const char *name; /* The name lacks the prefix "fiscope:". */
	const char *host; /* Equal names share one pointer, which is valid until reader_free(). */
	uint64_t time; /* This is in nanoseconds since 1970, by the host's clock. */
	uint64_t monotonic; /* This is the same time on the clock of the field "entered". */
	const struct coverage *coverage; /* The pointer is valid until the next pass. */
	const struct event_class *class;
	const struct bt_field *payload;
};

struct trace {
	char *path;
	char *salvaged; /* This repaired copy is read instead, unless it is NULL. */
	bool unreadable;
};

struct reader {
	struct trace *traces;
	size_t trace_count;
	struct host **hosts;
	size_t host_count;
	bool damaged; /* Some of what was recorded cannot be read. */
	bool stopped_at_damage;
	/* These describe the latest pass, that is, the latest call of reader_each(). */
	uint64_t events;
	struct map coverages;
	uint64_t lost_events;
	uint64_t lost_packets;
};

/* reader_open() and reader_each() return 0, or -1 after a message. */
int reader_open(struct reader *reader, const char *dir);
/* Stops early if visit returns false, or at damage that the library cannot read past. */
int reader_each(struct reader *reader, bool (*visit)(const struct event *event, void *arg),
		void *arg);
void reader_free(struct reader *reader);

/* Returns 0 if the event has no such numeric field. */
uint64_t event_number(const struct event *event, enum field field);
#define FIELD(event, name) event_number(event, FIELD_##name)
/* Returns when the call began if the event says so, and otherwise the event's own time. */
uint64_t event_call_start(const struct event *event);
/* Copies the field "address". Returns its length, or 0 if it does not fit. */
size_t event_address(const struct event *event, uint8_t *bytes, size_t size);
/* Writes every number and string as a member of the open object. */
void event_print(const struct event *event, struct json *json);

#endif

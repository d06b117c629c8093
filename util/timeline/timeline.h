/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_TIMELINE_TIMELINE_H
#define UTIL_TIMELINE_TIMELINE_H

/* A first pass over the trace learns who is who; a second writes slices and arrows. */

#include "src/job/mpi_tags.h"
#include "src/record/address_book.h"
#include "util/command/command.h"
#include "util/timeline/reader.h"
#include "util/timeline/sampled_calls.h"
#include "util/timeline/waiting.h"

/* Slices on one row of a track may not overlap, so concurrent operations take several. */
#define MOST_ROWS 255

struct rows {
	size_t count;
	struct row {
		uint64_t busy_until;
		unsigned int number;
	} by_time[MOST_ROWS];
};

struct peer {
	struct address address;
	struct process *owner; /* NULL if it is not in the trace */
};

/* An endpoint or a completion queue. */
struct object {
	uint64_t parent;
	unsigned int cq_format;
	struct address name;
	bool name_was_dumped;
};

/* What a process's transfers show of how its MPI lays tags out. */
struct tag_evidence {
	enum record_mpi mpi;
	enum tag_sourcing sourcing;
	uint64_t ignored[8]; /* the first different masks of its receives */
	size_t ignored_count;
};

struct process {
	const char *host;
	int pid;
	int rank;
	size_t number; /* from 1: its place in the book, and its "pid" in the output */
	uint64_t started;
	const struct coverage *coverage; /* in the first pass */
	uint64_t whole_since; /* receives before this may be missing from the trace */
	bool shown;
	bool seen_from_start;
	struct map peers; /* by id */
	struct map objects; /* by id */
	size_t possible_senders;
	struct tag_evidence evidence;
	const struct tag_layout *layout; /* NULL if unknown */
	struct rows rows[2]; /* [receives] */
	size_t named_rows; /* the rows of sampled calls that have a name */
};

/* Where an arrow touches a slice. */
struct anchor {
	const struct process *process; /* NULL if the slice is not drawn */
	unsigned int row;
	uint64_t time;
};

/* What a send says of its message, or what a receive's completion does. */
struct envelope {
	struct process *sender; /* NULL for a receive that does not know */
	struct process *receiver;
	const struct address *from; /* either may be NULL */
	const struct address *to;
	bool tagged;
	bool has_len;
	bool has_data;
	uint64_t tag;
	uint64_t len;
	uint64_t data;
	uint64_t time; /* when the send began, or the receive completed */
};

struct slice {
	struct process *process;
	const struct peer *peer;
	unsigned int code;
	uint64_t id;
	uint64_t start;
	uint64_t end;
	uint64_t len;
	uint64_t tag;
	uint64_t ignore;
	bool tag_arrived; /* and is not just what a receive asked for */
	uint32_t label;
	int error;
	const char *state; /* NULL for a transfer that ran its course within the trace */
};

struct timeline {
	struct reader reader;
	struct job *job; /* The records give the samples. */
	bool is_traced; /* The directory has a trace with events. */
	uint64_t from, to; /* after the first event */
	uint64_t origin; /* the first event's time */
	uint64_t now;

	struct process **processes;
	size_t process_count;
	struct map process_index;
	struct map by_pid;
	struct address_book book;

	struct waiting posts, completions;
	struct waiting sends, receives, recent_pairs;
	bool has_gaps;
	const char *separator;

	struct {
		uint64_t events;
		uint64_t slices;
		uint64_t arrows;
		uint64_t sampled_calls;
		uint64_t ambiguous; /* receives that any of several senders could explain */
		uint64_t unmatched; /* receives whose send is not in the trace */
		uint64_t forgotten; /* waited behind too many others */
		uint64_t skew_ns; /* the most by which a message arrived before it left */
	} totals;
};

/* processes.c: the first pass */

int learn_processes(struct timeline *timeline);
/* Adds a process that only a record knows. */
void process_add_untraced(struct timeline *timeline, const struct sampled_process *sampled);
/* NULL if the trace has changed since. */
struct process *process_of(const struct timeline *timeline, const struct event *event);
/* NULL unless exactly one has this host name and pid. */
struct process *process_with_pid(const struct timeline *timeline, const char *host, int pid);
/* An endpoint's own address, or its parent's; NULL if unknown. */
const struct address *process_endpoint_name(const struct process *process, uint64_t ep);
void process_watch_for_gaps(struct timeline *timeline, struct process *process,
			    const struct event *event);
void free_processes(struct timeline *timeline);

/* transfers.c: joins posts to completions */

void transfers_post(struct timeline *timeline, struct process *process, const struct event *event);
void transfers_end(struct timeline *timeline, struct process *process, const struct event *event);
void transfers_finish(struct timeline *timeline);

/* arrows.c: joins sends to receives */

/* Unless it returns NULL, the caller goes on to call arrows_send_drawn() once. */
struct message *arrows_send(struct timeline *timeline, const struct envelope *envelope);
void arrows_send_drawn(struct timeline *timeline, struct message *message, struct anchor anchor,
		       bool failed);
void arrows_receive(struct timeline *timeline, const struct envelope *envelope,
		    struct anchor anchor);
void arrows_finish(struct timeline *timeline);

/* output.c: Trace Event JSON */

void output_begin(struct timeline *timeline);
/* Returns the slice's start. */
struct anchor output_slice(struct timeline *timeline, const struct slice *slice);
void output_arrow(struct timeline *timeline, struct anchor from, struct anchor to);
void output_instant(struct timeline *timeline, const struct process *process,
		    const struct event *event);
void output_sampled_call(struct timeline *timeline, struct process *process,
			 const struct sampled_call *call);
void output_end(struct timeline *timeline, const char *clocks);

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_TIMELINE_TIMELINE_H
#define UTIL_TIMELINE_TIMELINE_H

/*
 * A first pass over the trace finds the processes and addresses. A second writes slices and arrows.
 * A slice is a bar that shows one transfer or call, and an arrow joins a send to its receive. Each
 * process has a track, which is made of rows.
 */

#include "src/job/mpi_tags.h"
#include "src/record/address_book.h"
#include "util/command/command.h"
#include "util/timeline/reader.h"
#include "util/timeline/sampled_calls.h"
#include "util/timeline/waiting.h"

/* Slices on one row of a track may not overlap, so concurrent operations take several. */
#define MAX_ROWS 255

struct rows {
	size_t count;
	struct row {
		uint64_t busy_until;
		unsigned int number;
	} by_time[MAX_ROWS];
};

struct peer {
	struct address address;
	struct process *owner; /* The owner is NULL if it is not in the trace. */
};

/* This is an endpoint or a completion queue. */
struct object {
	uint64_t parent;
	unsigned int cq_format;
	struct address name;
	bool name_was_dumped;
};

/* These facts about a process's transfers show which tag layout its MPI uses. */
struct tag_evidence {
	enum record_mpi mpi;
	enum tag_sourcing sourcing;
	uint64_t ignored[8]; /* These are the first distinct ignore masks of its receives. */
	size_t ignored_count;
};

struct process {
	const char *host;
	int pid;
	int rank;
	/* This is the position in the address book, from 1, and the "pid" in the output. */
	size_t number;
	uint64_t started;
	const struct coverage *coverage; /* The pointer is valid only in the first pass. */
	uint64_t complete_since; /* Receives before this time may be missing from the trace. */
	bool shown;
	bool seen_from_start;
	struct map peers; /* Both maps are keyed by id. */
	struct map objects;
	size_t possible_senders;
	struct tag_evidence evidence;
	const struct tag_layout *layout; /* The layout is NULL if unknown. */
	struct rows rows[2]; /* The transmits' rows come first, then the receives'. */
	size_t named_rows; /* This many of the rows that show samples have had their titles written. */
};

/* An anchor is the point where an arrow touches a slice. */
struct anchor {
	const struct process *process; /* The process is NULL if the slice is not drawn. */
	unsigned int row;
	uint64_t time;
};

/* This describes a message, as its send or the completion of its receive shows it. */
struct envelope {
	struct process *sender; /* This is NULL if a receive does not know its sender. */
	struct process *receiver;
	const struct address *from; /* Either address may be NULL. */
	const struct address *to;
	bool tagged;
	bool has_len;
	bool has_data;
	uint64_t tag;
	uint64_t len;
	uint64_t data;
	uint64_t time; /* The send began, or the receive completed, at this time. */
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
	/* The tag is the message's own, not just the one that the receive asked for. */
	bool tag_arrived;
	uint32_t label;
	int error;
	/* This is a label such as "unfinished", or NULL if the trace has both post and completion. */
	const char *state;
};

struct timeline {
	struct reader reader;
	struct job *job; /* This holds the job's record files, which give the sampled calls. */
	bool is_traced; /* The directory has a trace with events. */
	uint64_t from, to; /* These limits are relative to the origin. */
	/* This is the time of the first event, or without a trace, of the job's start. */
	uint64_t origin;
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
		uint64_t ambiguous; /* This counts receives that fit several senders. */
		uint64_t unmatched; /* This counts receives whose send is not in the trace. */
		/* This counts transfers that were given up because over MAX_WAITING were unmatched. */
		uint64_t forgotten;
		/* A message seemed to arrive up to this long before it was sent. */
		uint64_t skew_ns;
	} totals;
};

/* processes.c makes the first pass. */

int learn_processes(struct timeline *timeline);
/* Adds a process that has a record file but no trace events. */
void process_add_untraced(struct timeline *timeline, const struct sampled_process *sampled);
/* Returns NULL if the trace has changed since the first pass. */
struct process *process_of(const struct timeline *timeline, const struct event *event);
/* Returns NULL unless exactly one process has this host name and pid. */
struct process *process_with_pid(const struct timeline *timeline, const char *host, int pid);
/* Returns an endpoint's own address, or else its parent's, or NULL if neither is known. */
const struct address *process_endpoint_name(const struct process *process, uint64_t ep);
void process_watch_for_gaps(struct timeline *timeline, struct process *process,
			    const struct event *event);
void free_processes(struct timeline *timeline);

/* transfers.c matches posts to completions. */

void transfers_post(struct timeline *timeline, struct process *process, const struct event *event);
void transfers_end(struct timeline *timeline, struct process *process, const struct event *event);
void transfers_finish(struct timeline *timeline);

/* arrows.c matches sends to receives. */

/* Unless this returns NULL, the caller must later call arrows_send_drawn() once. */
struct message *arrows_send(struct timeline *timeline, const struct envelope *envelope);
void arrows_send_drawn(struct timeline *timeline, struct message *message, struct anchor anchor,
		       bool failed);
void arrows_receive(struct timeline *timeline, const struct envelope *envelope,
		    struct anchor anchor);
void arrows_finish(struct timeline *timeline);

/* output.c writes Trace Event JSON. */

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

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Where in the user's code the time in communication goes. */

#include <stdlib.h>
#include <string.h>

#include "util/analysis/shares.h"
#include "util/views/profile.h"
#include "util/views/tables.h"

#define SITES_SHOWN 8
#define CALLERS_SHOWN 3
#define TOP_SITES 3
#define LONGEST_FUNCTION 44
/* Sites with less of the time than this are left to --detail. */
#define NOTABLE_SHARE 0.002
/* With fewer, the samples do not tell what a site's exact time was for. */
#define LEAST_SAMPLES_FOR_REASON 5

static const struct column caller_columns[] = {
	COLUMN("function", NULL, UNIT_TEXT), COLUMN("file", NULL, UNIT_TEXT),
	COLUMN("line", NULL, UNIT_PLAIN),    COLUMN("module", NULL, UNIT_TEXT),
	COLUMN("ns", NULL, UNIT_NS),	     COLUMN("count", NULL, UNIT_COUNT),
	COLUMN("bytes", NULL, UNIT_BYTES),
};

static void add_callers(struct rows *rows, const void *source)
{
	const struct site_times *site = source;

	for (size_t i = 0; i < site->caller_count; i++) {
		const struct caller *caller = &site->callers[i];
		const struct frame *frame = caller->frame;

		ROW(rows, as_text(frame->function), as_text(frame->file),
		    known_if(frame->line, as_int(frame->line)), as_text(frame->module->name),
		    as_uint(caller->ns), known_if(site->has_calls, as_uint(caller->calls.count)),
		    known_if(site->has_calls, as_uint(caller->calls.bytes)));
	}
}

static const struct table callers_table = { COLUMNS(caller_columns), .rows = add_callers };

/* A caller's row, beneath its site's, has only the first so many columns. */
#define CALLER_COLUMN_COUNT 11

static const struct column site_columns[] = {
	COLUMN("call", "call", UNIT_TEXT),
	COLUMN("function", "from", UNIT_TEXT),
	COLUMN("file", "at", UNIT_TEXT),
	COLUMN("line", NULL, UNIT_PLAIN),
	COLUMN("path", NULL, UNIT_TEXT),
	COLUMN("module", NULL, UNIT_TEXT),
	COLUMN("offset", NULL, UNIT_HEX),
	COLUMN("share", "share", UNIT_SHARE),
	COLUMN("ns", NULL, UNIT_NS),
	COLUMN("count", "calls", UNIT_COUNT),
	COLUMN("bytes", "bytes", UNIT_BYTES, .dash = true),
	COLUMN("waiting_ns", NULL, UNIT_NS),
	COLUMN("samples", NULL, UNIT_COUNT),
	COLUMN("late_sender_ns", NULL, UNIT_NS),
	COLUMN("late_receiver_ns", NULL, UNIT_NS),
	COLUMN("collective_ns", NULL, UNIT_NS),
	COLUMN("transfer_ns", NULL, UNIT_NS),
	COLUMN("min_ns", "least (rank)", UNIT_NS),
	COLUMN("min_rank", NULL, UNIT_PLAIN),
	COLUMN("max_ns", "most (rank)", UNIT_NS),
	COLUMN("max_rank", NULL, UNIT_PLAIN),
	COLUMN("waited_for", "mostly", UNIT_TEXT),
	COLUMN("waited_for_ns", NULL, UNIT_NS),
	COLUMN("sent_bytes", NULL, UNIT_BYTES),
	COLUMN("received_bytes", NULL, UNIT_BYTES),
	COLUMN("empty", NULL, UNIT_COUNT),
	COLUMN("fabric_transfers", NULL, UNIT_COUNT),
	COLUMN("fabric_bytes", NULL, UNIT_BYTES),
	COLUMN("fabric_refusals", NULL, UNIT_COUNT),
	COLUMN("fabric_registrations", NULL, UNIT_COUNT),
	COLUMN("callers", NULL, UNIT_TABLE, .nested = &callers_table),
};

static struct phrase phrase_reason(const struct shares *shares, const struct site_times *site)
{
	static const char *const reasons[USE_COUNT] = {
		[USE_WORKING] = "in libfabric",	   [USE_TRANSFER] = "data moving",
		[USE_LATE_SENDER] = "late sender", [USE_LATE_RECEIVER] = "late receiver",
		[USE_COLLECTIVE] = "late arrival", [USE_UNEXPLAINED] = "waiting",
	};
	enum time_use most = USE_WORKING;
	struct phrase reason = { "" };

	for (enum time_use use = USE_TRANSFER; use < USE_COUNT; use++)
		most = site->times.ns[use] > site->times.ns[most] ? use : most;
	/* Such as in a barrier, or while a communicator is made. */
	if (most == USE_TRANSFER && site->has_calls && !site->calls.bytes && site->site &&
	    site->site->role == CALL_COLLECTIVE)
		most = USE_WORKING;
	if (shares->is_exact && most == USE_WORKING)
		return (struct phrase){ "in MPI" };
	if (shares->is_exact && site->times.samples < LEAST_SAMPLES_FOR_REASON)
		return (struct phrase){ "-" };
	phrase_append(&reason, "%s", reasons[most]);
	if (most > USE_TRANSFER && site->waited_for.ns > site->times.ns[most] / 3)
		phrase_append(&reason, ": rank %d", site->waited_for.rank);
	return reason;
}

static struct phrase phrase_rank_time(struct rank_time time)
{
	struct phrase phrase = { "" };

	phrase_append(&phrase, "%s (%d)", time.ns ? words_of_ns(time.ns).text : "0", time.rank);
	return phrase;
}

/* A long C++ name keeps its end, from a "::" on if it can. */
static const char *shortened(const char *function)
{
	const char *end, *scope;

	if (strlen(function) <= LONGEST_FUNCTION)
		return function;
	end = function + strlen(function) - LONGEST_FUNCTION;
	scope = strstr(end, "::");
	return scope ? scope + 2 : end;
}

/* The cells that say where a call was made. They point into the structure. */
struct place_cells {
	struct value function;
	struct value file;
	struct phrase name;
	struct phrase line;
};

static void fill_place(struct place_cells *cells, const struct rows *rows,
		       const struct frame *frame)
{
	char *name = frame->module ? frame_short_name(frame) : NULL;

	*cells = (struct place_cells){ 0 };
	if (name)
		phrase_append(&cells->name, "%s", shortened(name));
	if (frame->file && frame->line)
		phrase_append(&cells->line, "%s:%d", frame->file, frame->line);
	cells->function = shown_as(name ? cells->name.text : NULL, as_text(frame->function));
	cells->file = present_if(frame->line || !rows->for_people,
				 shown_as(cells->line.text, as_text(frame->file)));
	free(name);
}

static const struct frame *frame_of(const struct site_times *site)
{
	static const struct frame no_frame;

	return site->site ? &site->site->frame : &no_frame;
}

static struct value as_call(const struct site_times *site)
{
	return site->site ? as_text(site->site->call) : shown_as("(no stack)", as_null());
}

/* People see no column of counts where there are only samples. */
static struct value as_counted(const struct rows *rows, const struct site_times *site,
			       uint64_t count)
{
	return site->has_calls ? as_uint(count) : rows->for_people ? as_absent() : as_null();
}

static void add_site(struct rows *rows, const struct shares *shares, const struct site_times *site)
{
	const struct frame *frame = frame_of(site);
	const struct call_totals *calls = &site->calls;
	const struct times *times = &site->times;
	bool is_alone = shares->process_count == 1 && rows->for_people;
	struct place_cells place;

	fill_place(&place, rows, frame);
	ROW(rows, as_call(site), place.function, place.file,
	    known_if(frame->line, as_int(frame->line)), as_text(frame->path),
	    as_text(frame->module ? frame->module->name : NULL),
	    known_if(frame->module && !frame_is_python(frame), as_uint(frame->offset)),
	    as_real(share_in(times->whole, shares->total.whole)), as_uint(times->whole),
	    as_counted(rows, site, calls->count), as_counted(rows, site, calls->bytes),
	    as_uint(times_waiting(times)), as_uint(times->samples),
	    as_uint(times->ns[USE_LATE_SENDER]), as_uint(times->ns[USE_LATE_RECEIVER]),
	    as_uint(times->ns[USE_COLLECTIVE]), as_uint(times->ns[USE_TRANSFER]),
	    present_if(!is_alone,
		       shown_as(phrase_rank_time(site->least).text, as_uint(site->least.ns))),
	    as_int(site->least.rank),
	    present_if(!is_alone,
		       shown_as(phrase_rank_time(site->most).text, as_uint(site->most.ns))),
	    as_int(site->most.rank),
	    shown_as(phrase_reason(shares, site).text,
		     known_if(site->waited_for.ns, as_int(site->waited_for.rank))),
	    as_uint(site->waited_for.ns), as_counted(rows, site, calls->sent_bytes),
	    as_counted(rows, site, calls->received_bytes), as_counted(rows, site, calls->empty),
	    as_counted(rows, site, calls->fabric.transfers),
	    as_counted(rows, site, calls->fabric.bytes),
	    as_counted(rows, site, calls->fabric.refusals),
	    as_counted(rows, site, calls->fabric.registrations), as_table(site));
}

static bool is_notable(const struct job *job, uint64_t ns)
{
	return job->options.detail || share_in(ns, job->shares->total.whole) >= NOTABLE_SHARE;
}

/* A line of the user's own with one caller says enough by itself. */
static void add_caller_rows(struct rows *rows, const struct job *job, const struct site_times *site)
{
	size_t most = job->options.detail ? SIZE_MAX : CALLERS_SHOWN;

	if (site->caller_count == 1 && frame_of(site)->line)
		return;
	for (size_t i = 0; i < site->caller_count && i < most; i++) {
		const struct caller *caller = &site->callers[i];
		struct value values[ARRAY_SIZE(site_columns)] = { 0 };
		struct place_cells place;

		if (i && !is_notable(job, caller->ns))
			break;
		fill_place(&place, rows, caller->frame);
		memcpy(values,
		       (struct value[CALLER_COLUMN_COUNT]){
			       as_text(i ? "" : "  called from"), place.function, place.file,
			       as_absent(), as_absent(), as_absent(), as_absent(),
			       as_real(share_in(caller->ns, job->shares->total.whole)), as_absent(),
			       as_counted(rows, site, caller->calls.count),
			       as_counted(rows, site, caller->calls.bytes) },
		       CALLER_COLUMN_COUNT * sizeof(*values));
		rows_add(rows, values, ARRAY_SIZE(values));
	}
}

static void note_missing_names(struct rows *rows, const struct job *job, const struct frame *frame)
{
	const struct module *module = frame->module;

	if (module->naming == NAMING_NO_HELPER && job->stacks->symbols.problem)
		rows_note(rows, "For names, report on a host with libdw: %s.",
			  job->stacks->symbols.problem);
	else if (module->naming == NAMING_MISSING)
		rows_note(rows, "For names, report once on a host that has %s.", module->path);
	else if (module->naming == NAMING_REBUILT)
		rows_note(rows, "%s has been rebuilt since the job ran, so its names are not used.",
			  module->path);
	else if (frame_is_python(frame))
		rows_note(rows, "Lines of Python are not on the stack, so each call is one site.");
	else if (module->naming == NAMING_NO_LINES)
		rows_note(rows,
			  "For %s, build %s with -g, or install its -dbgsym or -debuginfo package.",
			  frame->function ? "lines" : "names and lines", module->name);
}

static void note_missing_stacks(struct rows *rows, const struct job *job)
{
	const struct shares *shares = job->shares;
	uint64_t stackless = 0, callerless = 0, dropped = 0;

	for (size_t i = 0; i < shares->site_count; i++) {
		stackless += shares->sites[i].site ? 0 : shares->sites[i].times.whole;
		callerless += shares->sites[i].callerless_ns;
	}
	for (size_t i = 0; i < job->process_count; i++)
		THREAD_EACH (thread, &job->processes[i].profile)
			dropped += thread->stacks_dropped;
	if (callerless && is_notable(job, callerless))
		rows_note(rows, "The callers were not recorded for %.1f%% of the time.",
			  100 * share_in(callerless, shares->total.whole));
	if (dropped || (stackless && shares->is_exact && !job->options.has_window))
		rows_note(rows,
			  "The records had no room for every stack, and kept those with the most "
			  "time; %.1f%% of the time has none.",
			  100 * share_in(stackless, shares->total.whole));
	else if (!shares->is_exact && stackless > shares->total.whole / 10)
		rows_note(rows,
			  "No stack is taken on a coroutine, or with little of the stack left.");
}

static void note_method(struct rows *rows, const struct job *job)
{
	if (job->shares->is_exact && job->options.has_window)
		rows_note(rows,
			  "In a window, samples divide the exact time among the sites. A rank's "
			  "time has no stack if none fell in it.");
	if (job->shares->process_count > 1)
		rows_note(rows, "Time is measured. What it was mostly for is inferred, from what "
				"the peers did at the same instants.");
}

static void add_sites_for_people(struct rows *rows, const struct job *job)
{
	const struct shares *shares = job->shares;
	const struct frame *unnamed = NULL;
	size_t shown = 0;

	if (!shares_are_telling(shares))
		return;
	if (shares->is_exact)
		rows_retitle(rows, "Time in MPI");
	for (; shown < shares->site_count && (shown < SITES_SHOWN || job->options.detail);
	     shown++) {
		const struct site_times *site = &shares->sites[shown];

		if (!is_notable(job, site->times.whole) && (shown || !shares->is_exact))
			break;
		add_site(rows, shares, site);
		add_caller_rows(rows, job, site);
		if (!unnamed && shown < SITES_SHOWN && frame_of(site)->module &&
		    !frame_of(site)->line)
			unnamed = frame_of(site);
	}
	if (!shown)
		return;
	if (shown < shares->site_count)
		rows_note(rows, "and %s more; --detail lists them",
			  words_of_count(shares->site_count - shown).text);
	note_method(rows, job);
	if (unnamed)
		note_missing_names(rows, job, unnamed);
	note_missing_stacks(rows, job);
}

static void add_sites(struct rows *rows, const void *report)
{
	const struct shares *shares = job_of(report)->shares;

	if (rows->for_people)
		add_sites_for_people(rows, job_of(report));
	for (size_t i = 0; i < shares->site_count && !rows->for_people; i++)
		add_site(rows, shares, &shares->sites[i]);
}

const struct table sites_table = {
	.name = "sites",
	.title = "Time in communication",
	COLUMNS(site_columns),
	.rows = add_sites,
};

static void add_top_sites(struct rows *rows, const void *report)
{
	const struct shares *shares = job_of(report)->shares;

	if (shares->is_exact)
		rows_retitle(rows, "Time in MPI");
	for (size_t i = 0; shares_are_telling(shares) && i < shares->site_count && i < TOP_SITES;
	     i++)
		add_site(rows, shares, &shares->sites[i]);
}

const struct table top_sites_table = {
	.title = "Time in communication",
	COLUMNS(site_columns),
	.rows = add_top_sites,
};

static const struct column cost_columns[] = {
	COLUMN(NULL, "call", UNIT_TEXT),
	COLUMN(NULL, "from", UNIT_TEXT),
	COLUMN(NULL, "at", UNIT_TEXT),
	COLUMN(NULL, "calls", UNIT_COUNT),
	COLUMN(NULL, "transfers", UNIT_COUNT, .dash = true),
	COLUMN(NULL, "bytes", UNIT_BYTES, .dash = true),
	COLUMN(NULL, "EAGAIN", UNIT_COUNT, .dash = true),
	COLUMN(NULL, "registrations", UNIT_COUNT, .dash = true),
};

static uint64_t fabric_calls_of(const struct site_times *site)
{
	const struct record_mpi_usage *usage = &site->calls.fabric;

	return usage->transfers + usage->refusals + usage->registrations;
}

static int costliest_first(const void *left, const void *right)
{
	const struct site_times *a = *(const struct site_times *const *)left;
	const struct site_times *b = *(const struct site_times *const *)right;

	return fabric_calls_of(a) != fabric_calls_of(b) ?
		       compare_u64(fabric_calls_of(b), fabric_calls_of(a)) :
		       (a > b) - (a < b);
}

static void add_costs(struct rows *rows, const void *report)
{
	const struct shares *shares = job_of(report)->shares;
	const struct site_times **sites = must_calloc(shares->site_count + 1, sizeof(void *));

	for (size_t i = 0; i < shares->site_count; i++)
		sites[i] = &shares->sites[i];
	qsort(sites, shares->site_count, sizeof(void *), costliest_first);
	for (const struct site_times **site = sites; *site && fabric_calls_of(*site); site++) {
		const struct call_totals *calls = &(*site)->calls;
		struct place_cells place;

		fill_place(&place, rows, frame_of(*site));
		ROW(rows, as_call(*site), place.function, place.file, as_uint(calls->count),
		    as_uint(calls->fabric.transfers), as_uint(calls->fabric.bytes),
		    as_uint(calls->fabric.refusals), as_uint(calls->fabric.registrations));
	}
	free(sites);
}

const struct table site_costs_table = {
	.title = "What MPI's calls asked of libfabric",
	COLUMNS(cost_columns),
	.rows = add_costs,
	.most_rows = SITES_SHOWN,
};

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This file has the table of sites, and its views. A site is a place in the program that calls MPI
 * or libfabric.
 */

#include <stdlib.h>
#include <string.h>

#include "util/analysis/clocks.h"
#include "util/views/tables.h"

#define SITES_SHOWN 8
#define CALLERS_SHOWN 3
#define TOP_SITES 3
#define LONGEST_FUNCTION 44
/* A caller, or all the remaining sites together, with less of the time is left to --detail. */
#define NOTABLE_SHARE 0.002
/* With fewer samples than this, they cannot tell what a site's measured time was spent on. */
#define MIN_SAMPLES_FOR_REASON 5

/* A row is a site, or the part of it that one caller leads to. */
struct site_row {
	const struct site_times *site;
	const struct caller *caller; /* It is NULL in the row of the whole site. */
	const struct frame *frame;
	const struct call_totals *calls;
	uint64_t ns;
};

/* A peer that is stuck in a call, or mostly lacks a CPU, only seems to be moving data. */
static bool peers_may_stand_still(const struct report *report)
{
	const struct times *total = &report->job.shares->total;

	return report_has(report, KIND_HANG) || total->cpu_wait > total->whole / 2;
}

static struct phrase phrase_reason(const struct report *report, const struct site_times *site)
{
	const struct shares *shares = report->job.shares;
	static const char *const reasons[USE_COUNT] = {
		[USE_WORKING] = "in libfabric",	   [USE_TRANSFER] = "data moving",
		[USE_LATE_SENDER] = "late sender", [USE_LATE_RECEIVER] = "late receiver",
		[USE_COLLECTIVE] = "late arrival", [USE_UNEXPLAINED] = "waiting",
	};
	enum time_use most = USE_WORKING;
	struct phrase reason = { "" };
	uint64_t most_ns;

	for (enum time_use use = USE_TRANSFER; use < USE_COUNT; use++)
		most = site->times.ns[use] > site->times.ns[most] ? use : most;
	most_ns = site->times.ns[most];
	/* A barrier, or the making of a communicator, moves no data. */
	if (most == USE_TRANSFER && site->has_calls && !site->calls.bytes && site->site &&
	    site->site->role == CALL_COLLECTIVE)
		most = USE_WORKING;
	if (most == USE_TRANSFER && peers_may_stand_still(report))
		most = USE_UNEXPLAINED;
	/* USE_COLLECTIVE has all waiting in a collective, whether or not a late rank was found. */
	if (most == USE_COLLECTIVE && site->times.late < most_ns / 2)
		most = USE_UNEXPLAINED;
	if (shares->is_exact && most == USE_WORKING)
		return (struct phrase){ "in MPI" };
	if (shares->is_exact && site->times.samples < MIN_SAMPLES_FOR_REASON)
		return (struct phrase){ "-" };
	phrase_append(&reason, "%s", reasons[most]);
	if (most > USE_TRANSFER && site->waited_for.ns > most_ns / 3)
		phrase_append(&reason, ": rank %d", site->waited_for.rank);
	return reason;
}

/* Text leaves the cell blank if there is no other rank to compare with. */
static struct value as_rank_time(const struct shares *shares, struct rank_time time)
{
	struct phrase shown = { "" };

	if (shares->process_count > 1)
		phrase_append(&shown, "%s (%d)", time.ns ? format_ns(time.ns).text : "0",
			      time.rank);
	return SHOWN_AS(shown.text, time.ns);
}

const char *function_tail(const char *function)
{
	const char *end, *scope;

	if (strlen(function) <= LONGEST_FUNCTION)
		return function;
	end = function + strlen(function) - LONGEST_FUNCTION;
	scope = strstr(end, "::");
	return scope ? scope + 2 : end;
}

static struct value as_function(const struct frame *frame)
{
	char *name = frame->module ? frame_short_name(frame) : NULL;
	struct value value = SHOWN_AS(name ? function_tail(name) : NULL, frame->function);

	free(name);
	return value;
}

struct value as_source_line(const struct frame *frame)
{
	struct phrase place = { "" };

	if (frame->file && frame->line)
		phrase_append(&place, "%s:%d", frame->file, frame->line);
	return SHOWN_AS(place.text, frame->file);
}

static struct value as_call(const struct site_row *row)
{
	if (row->caller)
		return as_text(row->caller == row->site->callers ? "  called from" : "");
	return row->site->site ? as_text(row->site->site->call) : as_shown("(no stack)", as_null());
}

/* A site that was only sampled has no counts. */
static struct value as_counted(const struct site_row *row, uint64_t count)
{
	return row->site->has_calls ? as_uint(count) : as_shown("", as_null());
}

static struct value as_reason(const struct report *report, const struct site_times *site)
{
	return SHOWN_AS(phrase_reason(report, site).text,
			KNOWN_IF(site->waited_for.ns, site->waited_for.rank));
}

/* An edit moves lines, so fiscope diff matches sites by their call and this function or module. */
static const char *origin_of(const struct frame *frame)
{
	return frame->function || !frame->module ? frame->function : frame->module->name;
}

static uint64_t fabric_calls_of(const struct call_totals *calls)
{
	return calls->fabric.transfers + calls->fabric.refusals + calls->fabric.registrations;
}

static const struct table callers_table;

#define SITE_COLUMNS(COLUMN)                                                                       \
	COLUMN(call, "call", UNIT_TEXT | KEY, as_call(row))                                        \
	COLUMN(function, "from", UNIT_TEXT | RUN_KEY | ELIDED, as_function(row->frame))            \
	COLUMN(file, "at", UNIT_TEXT | RUN_KEY | ELIDED, as_source_line(row->frame))               \
	COLUMN(line, NULL, UNIT_PLAIN | RUN_KEY, KNOWN_IF(row->frame->line, row->frame->line))     \
	COLUMN(path, NULL, UNIT_TEXT, row->frame->path)                                            \
	COLUMN(module, NULL, UNIT_TEXT, KNOWN_IF(row->frame->module, row->frame->module->name))    \
	COLUMN(offset, NULL, UNIT_HEX | RUN_KEY,                                                   \
	       KNOWN_IF(row->frame->module && !frame_is_python(row->frame), row->frame->offset))   \
	COLUMN(share, "share", UNIT_SHARE, share_in(row->ns, job_of(source)->shares->total.whole)) \
	COLUMN(ns, NULL, UNIT_NS | TOTAL, row->ns)                                                 \
	COLUMN(waiting_ns, NULL, UNIT_NS | TOTAL, times_waiting(&row->site->times))                \
	COLUMN(samples, NULL, UNIT_COUNT | TOTAL, row->site->times.samples)                        \
	COLUMN(late_sender_ns, NULL, UNIT_NS | TOTAL, row->site->times.ns[USE_LATE_SENDER])        \
	COLUMN(late_receiver_ns, NULL, UNIT_NS | TOTAL, row->site->times.ns[USE_LATE_RECEIVER])    \
	COLUMN(collective_ns, NULL, UNIT_NS | TOTAL, row->site->times.ns[USE_COLLECTIVE])          \
	COLUMN(transfer_ns, NULL, UNIT_NS | TOTAL, row->site->times.ns[USE_TRANSFER])              \
	COLUMN(min_ns, "least (rank)", UNIT_NS | MINOR,                                            \
	       PRESENT_IF(!row->caller, as_rank_time(job_of(source)->shares, row->site->least)))   \
	COLUMN(min_rank, NULL, UNIT_PLAIN, row->site->least.rank)                                  \
	COLUMN(max_ns, "most (rank)", UNIT_NS | MINOR,                                             \
	       PRESENT_IF(!row->caller, as_rank_time(job_of(source)->shares, row->site->most)))    \
	COLUMN(max_rank, NULL, UNIT_PLAIN, row->site->most.rank)                                   \
	COLUMN(waited_for, "mostly", UNIT_TEXT,                                                    \
	       PRESENT_IF(!row->caller, as_reason(source, row->site)))                             \
	COLUMN(waited_for_ns, NULL, UNIT_NS, row->site->waited_for.ns)                             \
	COLUMN(count, "calls", UNIT_COUNT | TOTAL | MINOR, as_counted(row, row->calls->count))     \
	COLUMN(bytes, "bytes", UNIT_BYTES | TOTAL | DASH | MINOR,                                  \
	       as_counted(row, row->calls->bytes))                                                 \
	COLUMN(sent_bytes, NULL, UNIT_BYTES | TOTAL, as_counted(row, row->calls->sent_bytes))      \
	COLUMN(received_bytes, NULL, UNIT_BYTES | TOTAL,                                           \
	       as_counted(row, row->calls->received_bytes))                                        \
	COLUMN(empty, NULL, UNIT_COUNT | TOTAL, as_counted(row, row->calls->empty))                \
	COLUMN(fabric_transfers, NULL, UNIT_COUNT | TOTAL | DASH,                                  \
	       as_counted(row, row->calls->fabric.transfers))                                      \
	COLUMN(fabric_bytes, NULL, UNIT_BYTES | TOTAL | DASH,                                      \
	       as_counted(row, row->calls->fabric.bytes))                                          \
	COLUMN(fabric_refusals, NULL, UNIT_COUNT | TOTAL | DASH | OPTIONAL,                        \
	       as_counted(row, row->calls->fabric.refusals))                                       \
	COLUMN(fabric_registrations, NULL, UNIT_COUNT | TOTAL | DASH | OPTIONAL,                   \
	       as_counted(row, row->calls->fabric.registrations))                                  \
	COLUMN(callers, NULL, UNIT_TABLE, as_table(row->site), .nested = &callers_table)           \
	COLUMN(origin, NULL, UNIT_TEXT | KEY | EXTRA, origin_of(row->frame))                       \
	COLUMN(fabric_calls, NULL, UNIT_COUNT | EXTRA, fabric_calls_of(row->calls))
DEFINE_COLUMNS(site_columns, struct site_row, SITE_COLUMNS);

static const struct frame *frame_of(const struct site_times *site)
{
	static const struct frame no_frame;

	return site->site ? &site->site->frame : &no_frame;
}

static void add_site(struct rows *rows, const struct site_times *site)
{
	rows_add(rows,
		 &(struct site_row){ site, NULL, frame_of(site), &site->calls, site->times.whole });
}

static void add_caller(struct rows *rows, const struct site_times *site,
		       const struct caller *caller)
{
	rows_add(rows,
		 &(struct site_row){ site, caller, caller->frame, &caller->calls, caller->ns });
}

static void add_callers(struct rows *rows, const void *source)
{
	const struct site_times *site = source;

	for (size_t i = 0; i < site->caller_count; i++)
		add_caller(rows, site, &site->callers[i]);
}

static const struct table callers_table = {
	.columns = &site_columns,
	.rows = add_callers,
	.pick = PICK("function", "file", "line", "module", "ns", "count", "bytes"),
};

static bool is_notable(const struct job *job, uint64_t ns)
{
	return job->options.detail || share_in(ns, job->shares->total.whole) >= NOTABLE_SHARE;
}

/* A site that has a source line and only one caller needs no row for that caller. */
static void add_caller_rows(struct rows *rows, const struct job *job, const struct site_times *site)
{
	size_t most = job->options.detail ? SIZE_MAX : CALLERS_SHOWN;

	if (site->caller_count == 1 && frame_of(site)->line)
		return;
	for (size_t i = 0; i < site->caller_count && i < most; i++)
		if (!i || is_notable(job, site->callers[i].ns))
			add_caller(rows, site, &site->callers[i]);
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
			  "The records had no space for every stack, and kept those with the most "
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
	if (job->clocks->disagree)
		rows_note(
			rows,
			"The hosts' clocks differ by up to %s, which is too much to tell what these "
			"waits were for.",
			format_ns(job->clocks->skew_ns).text);
	else if (job->shares->process_count > 1)
		rows_note(rows, "Time is measured. What it was mostly for is inferred, from what "
				"the peers did at the same instants.");
}

struct times sites_total(const struct shares *shares, size_t first)
{
	struct times total = { 0 };

	for (size_t i = first; i < shares->site_count; i++)
		times_add(&total, &shares->sites[i].times);
	return total;
}

static void add_sites_for_text(struct rows *rows, const struct job *job)
{
	const struct shares *shares = job->shares;
	const struct frame *unnamed = NULL;
	uint64_t rest = sites_total(shares, 0).whole;
	size_t shown = 0;

	if (!shares_are_telling(shares))
		return;
	if (shares->is_exact)
		rows_retitle(rows, "Time in MPI");
	for (; shown < shares->site_count && (shown < SITES_SHOWN || job->options.detail);
	     shown++) {
		const struct site_times *site = &shares->sites[shown];

		if (!is_notable(job, rest) && (shown || !shares->is_exact))
			break;
		rest -= site->times.whole;
		add_site(rows, site);
		add_caller_rows(rows, job, site);
		if (!unnamed && shown < SITES_SHOWN && frame_of(site)->module &&
		    !frame_of(site)->line)
			unnamed = frame_of(site);
	}
	if (!shown)
		return;
	if (shown < shares->site_count)
		rows_note(rows, "and %s more, with %.1f%% of the time; --detail lists them",
			  format_count(shares->site_count - shown).text,
			  100 * share_in(rest, shares->total.whole));
	note_method(rows, job);
	if (unnamed)
		note_missing_names(rows, job, unnamed);
	note_missing_stacks(rows, job);
}

static void add_all_sites(struct rows *rows, const void *report)
{
	const struct shares *shares = job_of(report)->shares;

	for (size_t i = 0; i < shares->site_count; i++)
		add_site(rows, &shares->sites[i]);
}

static void add_sites(struct rows *rows, const void *report)
{
	if (rows->for_text)
		add_sites_for_text(rows, job_of(report));
	else
		add_all_sites(rows, report);
}

static const char *const site_text_columns[] = { "call",       "function", "file",   "share",
						 "count",      "bytes",	   "min_ns", "max_ns",
						 "waited_for", NULL };

const struct table sites_table = {
	.name = "sites",
	.title = "Time in communication",
	.columns = &site_columns,
	.rows = add_sites,
	.text_pick = site_text_columns,
};

static void add_top_sites(struct rows *rows, const void *report)
{
	if (shares_are_telling(job_of(report)->shares))
		add_all_sites(rows, report);
}

const struct table top_sites_table = {
	.columns = &site_columns,
	.rows = add_top_sites,
	.text_pick = site_text_columns,
	.most_rows = TOP_SITES,
};

static bool has_stack(const void *row)
{
	return ((const struct site_row *)row)->site->site;
}

const struct table site_metrics_table = {
	.columns = &site_columns,
	.rows = add_all_sites,
	.includes = has_stack,
	.pick = PICK("ns=site"),
};

static bool uses_fabric(const void *row)
{
	return fabric_calls_of(((const struct site_row *)row)->calls);
}

const struct table site_costs_table = {
	.title = "What MPI's calls asked of libfabric",
	.columns = &site_columns,
	.rows = add_all_sites,
	.includes = uses_fabric,
	.pick = PICK("call", "function", "file", "count", "fabric_transfers=transfers",
		     "fabric_bytes=bytes", "fabric_refusals=EAGAIN",
		     "fabric_registrations=registrations"),
	.most_rows = SITES_SHOWN,
	.order = "fabric_calls",
};

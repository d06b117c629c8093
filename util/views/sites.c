/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Where in the user's code the time in communication goes. */

#include <stdlib.h>
#include <string.h>

#include "util/model/shares.h"
#include "util/views/profile.h"
#include "util/views/tables.h"

#define SITES_SHOWN 8
#define TOP_SITES 3
#define LONGEST_FUNCTION 44
/* Sites with less of the time than this are left to --detail. */
#define NOTABLE_SHARE 0.002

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
};

static struct phrase phrase_reason(const struct site_times *site)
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

static void add_site(struct rows *rows, const struct shares *shares, const struct site_times *site)
{
	static const struct frame no_frame;
	const struct frame *frame = site->site ? &site->site->frame : &no_frame;
	char *function = frame->module ? frame_name(frame) : NULL;
	const struct times *times = &site->times;
	bool is_alone = shares->process_count == 1 && rows->for_people;

	ROW(rows, site->site ? as_text(site->site->call) : shown_as("(no stack)", as_null()),
	    shown_as(function ? shortened(function) : NULL, as_text(frame->function)),
	    present_if(frame->line || !rows->for_people,
		       shown_as(site->site && frame->line ? site->site->place : NULL,
				as_text(frame->file))),
	    known_if(frame->line, as_int(frame->line)), as_text(frame->path),
	    as_text(frame->module ? frame->module->name : NULL),
	    known_if(frame->module, as_uint(frame->offset)),
	    as_real(share_in(times->whole, shares->total.whole)), as_uint(times->whole),
	    as_uint(times_waiting(times)), as_uint(times->samples),
	    as_uint(times->ns[USE_LATE_SENDER]), as_uint(times->ns[USE_LATE_RECEIVER]),
	    as_uint(times->ns[USE_COLLECTIVE]), as_uint(times->ns[USE_TRANSFER]),
	    present_if(!is_alone,
		       shown_as(phrase_rank_time(site->least).text, as_uint(site->least.ns))),
	    as_int(site->least.rank),
	    present_if(!is_alone,
		       shown_as(phrase_rank_time(site->most).text, as_uint(site->most.ns))),
	    as_int(site->most.rank),
	    shown_as(phrase_reason(site).text,
		     known_if(site->waited_for.ns, as_int(site->waited_for.rank))),
	    as_uint(site->waited_for.ns));
	free(function);
}

static void note_missing_names(struct rows *rows, const struct job *job,
			       const struct module *module)
{
	if (module->naming == NAMING_NO_HELPER && job->stacks->symbols.problem)
		rows_note(rows, "For names, report on a host with libdw: %s.",
			  job->stacks->symbols.problem);
	else if (module->naming == NAMING_MISSING)
		rows_note(rows, "For names, report once on a host that has %s.", module->path);
	else if (module->naming == NAMING_REBUILT)
		rows_note(rows, "%s has been rebuilt since the job ran, so its names are not used.",
			  module->path);
	else if (strstr(module->path, "/mpi4py/"))
		rows_note(rows, "Lines of Python are not on the stack that is sampled.");
	else if (module->naming == NAMING_NO_LINES)
		rows_note(
			rows,
			"For lines, build %s with -g, or install its -dbgsym or -debuginfo package.",
			module->name);
}

static void add_sites(struct rows *rows, const void *report)
{
	const struct job *job = job_of(report);
	const struct shares *shares = job->shares;
	const struct module *unnamed = NULL;
	bool lacks_stacks = false;

	if (rows->for_people && !shares_are_telling(shares))
		return;
	for (size_t i = 0; i < shares->site_count; i++) {
		const struct site *site = shares->sites[i].site;

		if (rows->for_people && !job->options.detail &&
		    share_in(shares->sites[i].times.whole, shares->total.whole) < NOTABLE_SHARE)
			break;
		add_site(rows, shares, &shares->sites[i]);
		if (!unnamed && i < SITES_SHOWN && site && !site->frame.line)
			unnamed = site->frame.module;
		lacks_stacks |= !site && shares->sites[i].times.whole > shares->total.whole / 10;
	}
	if (rows->count && shares->process_count > 1)
		rows_note(rows, "Time is measured. What it was mostly for is inferred, from what "
				"the peers did at the same instants.");
	if (unnamed)
		note_missing_names(rows, job, unnamed);
	if (lacks_stacks)
		rows_note(rows,
			  "No stack is taken on a coroutine, or with little of the stack left.");
}

const struct table sites_table = {
	.name = "sites",
	.title = "Time in communication",
	COLUMNS(site_columns),
	.rows = add_sites,
	.most_rows = SITES_SHOWN,
};

static void add_top_sites(struct rows *rows, const void *report)
{
	const struct shares *shares = job_of(report)->shares;

	for (size_t i = 0; shares_are_telling(shares) && i < shares->site_count && i < TOP_SITES;
	     i++)
		add_site(rows, shares, &shares->sites[i]);
}

const struct table top_sites_table = {
	.title = "Time in communication",
	COLUMNS(site_columns),
	.rows = add_top_sites,
};

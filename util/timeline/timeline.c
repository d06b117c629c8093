/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/timeline/timeline.h"

#include <ctype.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"
#include "src/text/units.h"
#include "util/command/quantity.h"

#if HAVE_BABELTRACE

static const char usage[] =
	"Usage: fiscope timeline [OPTION...] DIR >FILE.json\n\n"
	"Turns the samples and any LTTng traces in DIR into Trace Event JSON, for Perfetto.\n\n"
	"  --from TIME     leave out what ended earlier; TIME is from the first event: 1.5s, 20ms\n"
	"  --to TIME       leave out what began later\n"
	"  --rank LIST     show only these ranks: 0,4-7\n";

static uint64_t parse_time(const char *option, const char *text)
{
	return parse_quantity(option, text,
			      (struct quantity){ "a time such as 1.5s, 20ms or 300us", QUANTITY_NS,
						 0, INT64_MAX / 8 });
}

static bool take_rank(const char **at, long *rank)
{
	char *end;

	if (!isdigit((unsigned char)**at))
		return false;
	*rank = strtol(*at, &end, 10);
	*at = end;
	return true;
}

static bool list_holds(const char *list, int rank)
{
	const char *at = list;
	bool found = false;
	long first, last;

	while (take_rank(&at, &first)) {
		last = first;
		if (*at == '-' && (at++, !take_rank(&at, &last) || last < first))
			break;
		found |= first <= rank && rank <= last;
		if (!*at)
			return found;
		if (*at++ != ',')
			break;
	}
	usage_error("--rank takes a list such as 0,4-7, not '%s'", list);
}

static bool choose_ranks(struct timeline *timeline, const char *list)
{
	bool any = false;

	for (size_t i = 0; i < timeline->process_count; i++) {
		struct process *process = timeline->processes[i];

		process->shown = !list || list_holds(list, process->rank);
		any |= process->shown;
	}
	if (!any)
		say("the timeline has no rank in %s", list);
	return any;
}

static void add_sampled_process(const struct sampled_process *sampled, void *arg)
{
	struct timeline *timeline = arg;

	process_add_untraced(timeline, sampled);
	timeline->origin = sampled->started;
}

/*
 * Without any trace event, the job's record files supply the processes and the timeline's time
 * zero.
 */
static bool has_processes(struct timeline *timeline, const char *dir)
{
	timeline->is_traced = timeline->process_count;
	if (!timeline->is_traced)
		sampled_processes_each(timeline->job, add_sampled_process, timeline);
	if (!timeline->process_count && timeline->reader.trace_count)
		say("the trace holds no events of fiscope's; was the job run with FI_HOOK=trace?");
	else if (!timeline->process_count)
		say("%s holds no LTTng trace and no samples; record some with 'fiscope run'", dir);
	return timeline->process_count;
}

static bool draw(const struct event *event, void *arg)
{
	struct timeline *timeline = arg;
	struct process *process = process_of(timeline, event);

	if (!process)
		return true;
	timeline->now = event->time;
	process_watch_for_gaps(timeline, process, event);
	if (event->kind == EVENT_post)
		transfers_post(timeline, process, event);
	else if (event->kind == EVENT_complete || event->kind == EVENT_abandon)
		transfers_end(timeline, process, event);
	else if (event->kind == EVENT_open || event->kind == EVENT_OTHER)
		output_instant(timeline, process, event);
	return !ferror(stdout);
}

static void draw_sampled_call(const struct sampled_call *call, void *arg)
{
	struct timeline *timeline = arg;
	struct process *process = process_with_pid(timeline, call->host, call->pid);

	if (process && (!timeline->is_traced || call->start <= timeline->now))
		output_sampled_call(timeline, process, call);
}

static char *describe_clocks(const struct timeline *timeline)
{
	if (!timeline->is_traced)
		return must_format("times are from each host's wall clock");
	if (timeline->reader.host_count == 1)
		return must_format("all times are from one host's monotonic clock");
	return must_format(
		"the %zu hosts are aligned by the wall clock of each as its recording began, "
		"so only as well as NTP or PTP kept them%s%s",
		timeline->reader.host_count,
		timeline->totals.skew_ns ? "; messages show an error of at least " : "",
		timeline->totals.skew_ns ? format_ns(timeline->totals.skew_ns).text : "");
}

static bool has_gaps(const struct timeline *timeline)
{
	return timeline->has_gaps || timeline->reader.damaged || timeline->totals.forgotten ||
	       timeline->totals.unmatched;
}

static void say_count(uint64_t count, const char *what)
{
	if (count)
		say("%s: %s", what, format_count(count).text);
}

static void summarise(const struct timeline *timeline, const char *clocks)
{
	if (!timeline->is_traced) {
		say("%s slices from samples; 'fiscope run --hooks trace' would add each transfer",
		    format_count(timeline->totals.sampled_calls).text);
		return;
	}
	say("%s slices and %s arrows from %s events; %s",
	    format_count(timeline->totals.slices).text, format_count(timeline->totals.arrows).text,
	    format_count(timeline->totals.events).text, clocks);
	if (timeline->reader.damaged)
		say("the timeline shows the trace up to the damage");
	say_count(timeline->reader.lost_events, "events lost while recording");
	say_count(timeline->reader.lost_packets, "packets of events lost while recording");
	say_count(timeline->totals.ambiguous, "receives with no arrow, as several sends fit them");
	say_count(timeline->totals.unmatched,
		  "receives with no arrow, as no traced send fits them");
	say_count(timeline->totals.forgotten,
		  "transfers given up, as too many others were pending");
	if (timeline->totals.arrows && has_gaps(timeline))
		say("the trace is not the whole job, so among identical messages an arrow may join "
		    "the wrong two");
}

static int write_timeline(struct timeline *timeline)
{
	char *clocks;
	int error = 0;

	__fsetlocking(stdout, FSETLOCKING_BYCALLER);
	waiting_init(&timeline->posts);
	waiting_init(&timeline->completions);
	waiting_init(&timeline->sends);
	waiting_init(&timeline->receives);
	waiting_init(&timeline->recent_pairs);
	output_begin(timeline);
	if (timeline->is_traced)
		error = reader_each(&timeline->reader, draw, timeline);
	transfers_finish(timeline);
	arrows_finish(timeline);
	sampled_calls_each(timeline->job, draw_sampled_call, timeline);
	clocks = describe_clocks(timeline);
	output_end(timeline, clocks);
	if (!error && !ferror(stdout))
		summarise(timeline, clocks);
	free(clocks);
	return error;
}

static int timeline_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "from", required_argument, NULL, 'f' },
		{ "to", required_argument, NULL, 't' },
		{ "rank", required_argument, NULL, 'r' },
		{ 0 },
	};
	struct timeline timeline = { .to = UINT64_MAX };
	const char *ranks = NULL;
	bool failed;
	int option;

	while ((option = next_option(argc, argv, "", options)) != -1) {
		if (option == 'f')
			timeline.from = parse_time("from", optarg);
		else if (option == 't')
			timeline.to = parse_time("to", optarg);
		else
			list_holds(ranks = optarg, 0);
	}
	if (optind != argc - 1)
		usage_error("timeline takes one directory");
	if (timeline.from > timeline.to)
		usage_error("--from is later than --to");
	failed = reader_open(&timeline.reader, argv[optind]) ||
		 (timeline.reader.trace_count && learn_processes(&timeline));
	timeline.job = sampled_job_load(argv[optind]);
	failed = failed || !has_processes(&timeline, argv[optind]) ||
		 !choose_ranks(&timeline, ranks) || write_timeline(&timeline);
	free_processes(&timeline);
	sampled_job_free(timeline.job);
	reader_free(&timeline.reader);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

COMMAND(.name = "timeline", .usage = usage, .main = timeline_main)
#else
COMMAND(.name = "timeline", .missing_package = "libbabeltrace2-dev")
#endif

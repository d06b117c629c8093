/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Creates the LTTng session with its buffers and events, and reports what it lost. */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "src/text/text.h"
#include "src/text/units.h"
#include "util/run/trace.h"

#define SUB_BUFFERS 16
/* This holds 100,000 messages, sent and received on one CPU, even if nothing drains it. */
#define AMPLE_BUFFER (64ULL << 20)
#define MAX_IN_ALL (2ULL << 30)
#define BUSY_EVENTS "fiscope:post,fiscope:complete,fiscope:poll"
/*
 * Events are named one by one, as listing a rule with a filter and an exclusion crashes
 * lttng-sessiond 2.13.9.
 */
#define RARE_EVENTS                                                                        \
	"fiscope:abandon,fiscope:refused,fiscope:error,fiscope:cq_error,fiscope:eq_error," \
	"fiscope:mr_reg,fiscope:av_insert,fiscope:call,fiscope:connection,fiscope:rule,"   \
	"fiscope:process,fiscope:open,fiscope:object,fiscope:close,fiscope:name,fiscope:peer"

static struct formatted session_name(const struct recording *recording)
{
	struct formatted name;

	snprintf(name.text, sizeof(name.text), "fiscope-%08" PRIx32, recording->mark);
	return name;
}

/* LTTng allocates every possible CPU's buffer in /dev/shm at once, and the job needs space too. */
static uint64_t buffer_size(const struct recording *recording)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t budget = min_u64(memory / 32, MAX_IN_ALL);
	struct statvfs shm;

	if (recording->buffer_size)
		return recording->buffer_size;
	if (!statvfs("/dev/shm", &shm))
		budget = min_u64(budget, (uint64_t)shm.f_bavail * shm.f_frsize / 3);
	return min_u64(budget / (uint64_t)sysconf(_SC_NPROCESSORS_CONF), AMPLE_BUFFER);
}

/* LTTng needs a power of two, and at least a page. */
static struct formatted sub_buffer_size(uint64_t buffer)
{
	uint64_t size = (uint64_t)sysconf(_SC_PAGESIZE);
	struct formatted result;

	while (size * 2 * SUB_BUFFERS <= buffer)
		size *= 2;
	snprintf(result.text, sizeof(result.text), "%" PRIu64, size);
	return result;
}

/* From 2.15 lttng-tools writes CTF 2 by default, which libbabeltrace2 2.0 cannot read. */
static bool chooses_format(const struct recording *recording)
{
	struct outcome outcome;
	const char *version =
		LTTNG(recording, &outcome, "--version") ? strstr(outcome.text, ") ") : NULL;

	return version && strverscmp(version + strlen(") "), "2.15") >= 0;
}

static bool create(const struct recording *recording, struct outcome *outcome)
{
	char host[sizeof(recording->run->launcher.host)], *destination;
	const char *options[2] = { NULL };
	size_t count = 0;

	if (recording->snapshot)
		options[count++] = "--snapshot";
	if (chooses_format(recording))
		options[count++] = "--trace-format=ctf-1.8";
	TEXT_COPY(host, recording->run->launcher.host);
	text_make_file_name(host);
	/* The name has our pid, since a node's first rank may end before its last has begun. */
	destination = recording->relay ? must_format("--set-url=%s", recording->relay) :
					 must_format("--output=%s/trace/%s-%d", recording->run->dir,
						     host, getpid());
	LTTNG(recording, outcome, "create", session_name(recording).text, destination, options[0],
	      options[1]);
	free(destination);
	return outcome->succeeded;
}

static bool add_channel(const struct recording *recording, struct outcome *outcome,
			const char *channel, uint64_t size)
{
	return LTTNG(recording, outcome, "enable-channel", "--userspace", "--session",
		     session_name(recording).text, "--num-subbuf", format_count(SUB_BUFFERS).text,
		     "--subbuf-size", sub_buffer_size(size).text, channel);
}

/* A filter takes time, so it is used only where other jobs can reach the daemon. */
static bool add_events(const struct recording *recording, struct outcome *outcome,
		       const char *channel, const char *events)
{
	char *filter = must_format("--filter=mark == %" PRIu32, recording->mark);

	LTTNG(recording, outcome, "enable-event", "--userspace", "--session",
	      session_name(recording).text, "--channel", channel, events,
	      daemon_is_private(recording) ? NULL : filter);
	free(filter);
	return outcome->succeeded;
}

/* Rare events have their own channel, where transfers can neither crowd out nor overwrite them. */
bool session_start(const struct recording *recording)
{
	uint64_t size = buffer_size(recording);
	struct formatted name = session_name(recording);
	struct outcome outcome;

	/* A run that was killed before it could clean up may have left a session of this name. */
	LTTNG(recording, &outcome, "destroy", name.text);
	if (create(recording, &outcome) && add_channel(recording, &outcome, "transfers", size) &&
	    add_channel(recording, &outcome, "state", max_u64(size / 8, 256 << 10)) &&
	    add_events(recording, &outcome, "transfers", BUSY_EVENTS) &&
	    add_events(recording, &outcome, "state", RARE_EVENTS) &&
	    LTTNG(recording, &outcome, "start", name.text))
		return true;
	lttng_report_error("start an LTTng recording", &outcome);
	LTTNG(recording, &outcome, "destroy", name.text);
	return false;
}

static uint64_t sum_of(const char *xml, const char *element)
{
	uint64_t sum = 0;

	while ((xml = strstr(xml, element))) {
		xml += strlen(element);
		sum += strtoull(xml, NULL, 10);
	}
	return sum;
}

static void report(const struct recording *recording, uint64_t lost)
{
	const char *host = recording->run->launcher.host;
	char *trace = must_format("%s/trace", recording->run->dir);

	if (lost)
		say("the trace of %s lost %s events, which came faster than they could be written; "
		    "give --trace-buffer a larger size",
		    host, format_count(lost).text);
	if (recording->relay)
		say("the trace of %s went to %s%s", host, recording->relay,
		    lost || recording->snapshot ? "" : "; no events were lost");
	else if (!access(trace, F_OK))
		say("the trace of %s is in %s%s; see it with 'fiscope timeline'", host, trace,
		    lost || recording->snapshot ? "" : "; no events were lost");
	free(trace);
}

void session_finish(const struct recording *recording)
{
	struct formatted name = session_name(recording);
	struct outcome outcome;

	if (LTTNG(recording, &outcome, "stop", name.text) &&
	    (!recording->snapshot ||
	     LTTNG(recording, &outcome, "snapshot", "record", "--session", name.text)) &&
	    LTTNG(recording, &outcome, "--mi", "xml", "list", name.text))
		report(recording, sum_of(outcome.text, "<discarded_events>"));
	else
		lttng_report_error("finish the LTTng recording, so the trace may be cut short",
				   &outcome);
	LTTNG(recording, &outcome, "destroy", name.text);
}

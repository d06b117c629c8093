/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This finding reports a process that filled, or nearly filled, the queues that fi_info gave it. */

#include <ctype.h>
#include <string.h>

#include "util/findings/suspects.h"
#include "util/model/limits.h"
#include "util/system/variable_names.h"

#define NEAR_PERCENT 90
/* A program that asks for a short queue means to fill it. */
#define MIN_ROOM 128

/*
 * Many providers accept any number of posts, whatever queue size they report, so a peak above that
 * size counts only if posts were refused. A full queue can also show a peak above its size, since a
 * transfer counts as pending until its completion has been read.
 */
static bool is_near(const struct queue_peak *peak)
{
	return peak->room >= MIN_ROOM && peak->pending >= peak->room / 100 * NEAR_PERCENT &&
	       (peak->pending <= peak->room ||
		(peak->was_refused && peak->pending / 2 < peak->room));
}

/* Returns the variable that sizes the queue in the topmost provider, or "" if it has none. */
static struct phrase phrase_variable(const char *providers, enum queue queue)
{
	static const char *const infixes[] = { "", "DEFAULT_" };
	const char *top = strrchr(providers, ';');

	for (size_t i = 0; i < ARRAY_SIZE(infixes); i++) {
		struct phrase name = { "" };

		phrase_append(&name, "FI_%s_%s%s_SIZE", top ? top + 1 : providers, infixes[i],
			      queue == QUEUE_RECEIVE ? "RX" : "TX");
		for (char *letter = name.text; *letter; letter++)
			*letter = (char)toupper((unsigned char)*letter);
		if (variable_is_known(name.text))
			return name;
	}
	return (struct phrase){ "" };
}

static void judge(const struct job *job, struct findings *findings, const struct limit_set *set,
		  enum queue queue)
{
	struct phrase variable = phrase_variable(set->given.provider, queue), where = { "" };
	const struct queue_peak *worst = NULL;
	struct suspects suspects = { 0 };
	struct finding *finding;

	for (size_t i = 0; i < set->counts[queue]; i++) {
		const struct queue_peak *peak = &set->peaks[queue][i];

		if (is_near(peak) &&
		    suspects_add(&suspects, &job->processes[peak->process], peak->pending))
			worst = peak;
	}
	if (!worst)
		return;
	if (worst->stack && worst->stack->site)
		phrase_append(&where, " The number rose in %s.", worst->stack->site->text);
	finding = finding_add(findings, "near-limit",
			      "%s had %s %s pending at once, and %s gave it room for %s%s.%s",
			      phrase_suspects(&suspects).text, format_count(worst->pending).text,
			      queue == QUEUE_RECEIVE ? "receives" : "transmits",
			      set->given.provider, format_count(worst->room).text,
			      worst->was_refused ? "; some were refused" : "", where.text);
	finding_advise(finding, "Post fewer at a time, or raise %s.",
		       *variable.text ? variable.text : "the size that fi_getinfo() is asked for");
	finding_take_suspects(finding, &suspects);
}

void find_near_limits(const struct job *job, struct findings *findings)
{
	for (size_t i = 0; i < job->limits->count; i++)
		for (enum queue queue = 0; queue < QUEUE_COUNT; queue++)
			judge(job, findings, job->limits->list[i], queue);
}

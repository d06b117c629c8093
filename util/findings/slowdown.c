/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A job that became slower and stayed so. Each rank's time for the same work shows where. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "util/analysis/rate_drop.h"
#include "util/analysis/shares.h"
#include "util/findings/suspects.h"
#include "util/model/peers.h"
#include "util/model/profile_parts.h"

#define MIN_LOST_NS (250 * NS_PER_MS)
#define MIN_LOST_ONE_IN 50
/* Anything that accounts for this much of the extra time is taken for its cause. */
#define MAIN_PART 0.5
/* A slow link also delays collectives, so the waits that name it are a smaller part. */
#define LINK_PART 0.25
#define MAX_LINKS_NAMED 3

enum host_fault { COMPUTES_LONGER, IS_BLOCKED, LACKS_CPU };

/* These are shares of a process's time in some periods. */
struct usage {
	double outside;
	double blocked; /* The thread neither ran nor wanted to. */
	double running;
	double cpu_wait;
};

struct comparison {
	const struct job *job;
	struct rate_drop drop;
	double factor; /* The same work takes this many times as long as before. */
};

/* This is how much a process adds to the time of some work, as a share of the job's extra time. */
struct harm {
	double share;
	double outside; /* This part of it is time outside MPI, and may be negative. */
	enum host_fault fault;
	struct usage before, after;
};

static double overlap(struct span a, struct span b)
{
	return (double)elapsed(max_u64(a.start, b.start), min_u64(a.end, b.end));
}

static double time_within(const struct spans *periods, struct span span)
{
	double ns = 0;

	for (size_t i = 0; i < periods->count; i++)
		ns += overlap(periods->list[i], span);
	return ns;
}

static struct usage usage_in(const struct progress *progress, const struct spans *periods)
{
	double ns = 0, inside = 0, span = 0, running = 0, waiting = 0;

	for (size_t i = 1; i < progress->mark_count; i++) {
		const struct record_mark *from = &progress->marks[i - 1], *to = from + 1;
		double within = time_within(periods, (struct span){ from->time, to->time });
		double part = within / (double)(to->time - from->time);

		ns += within;
		inside += part * (double)(to->inside_ns - from->inside_ns);
		/* The kernel's first counts include the time before MPI_Init ended. */
		if (!from->cpu_span_ns)
			continue;
		span += part * (double)elapsed(from->cpu_span_ns, to->cpu_span_ns);
		running += part * (double)elapsed(from->cpu_ns, to->cpu_ns);
		waiting += part * (double)elapsed(from->cpu_wait_ns, to->cpu_wait_ns);
	}
	return (struct usage){ .outside = ns > 0 ? fmax(1 - inside / ns, 0) : NAN,
			       .blocked = span > 0 ? fmax(1 - (running + waiting) / span, 0) : NAN,
			       .running = span > 0 ? running / span : NAN,
			       .cpu_wait = span > 0 ? fmin(waiting / span, 1) : NAN };
}

/* Turns two shares of the time into the part of the job's extra time that their change makes up. */
static double growth(const struct comparison *comparison, double before, double after)
{
	double part = (after * comparison->factor - before) / (comparison->factor - 1);

	return isnan(part) ? 0 : part;
}

static struct harm harm_of(const struct comparison *comparison, const struct process *process)
{
	struct usage before = usage_in(&process->progress, &comparison->drop.before.periods);
	struct usage after = usage_in(&process->progress, &comparison->drop.after.periods);
	double outside = growth(comparison, before.outside, after.outside);
	/* Ranks that spin for longer crowd each other, so a rank must also have lost CPU time. */
	double starved =
		growth(comparison, 0,
		       fmin(after.cpu_wait - before.cpu_wait, before.running - after.running));
	struct harm harm = { fmax(outside, starved), outside, COMPUTES_LONGER, before, after };

	if (starved >= MAIN_PART * harm.share)
		harm.fault = LACKS_CPU;
	else if (growth(comparison, before.blocked, after.blocked) >= MAIN_PART * harm.share)
		harm.fault = IS_BLOCKED;
	return harm;
}

static struct finding *add_slowdown(const struct comparison *comparison, struct findings *findings,
				    const char *cause)
{
	return finding_add(findings, "slowdown",
			   "From %s after MPI_Init on, the same work takes %.*f times as long as "
			   "before, which has cost %s. %s",
			   words_of_ns(comparison->drop.time).text, comparison->factor < 10 ? 2 : 0,
			   comparison->factor, words_of_ns(comparison->drop.lost_ns).text, cause);
}

/* Returns "Rank 3 on n2", "Ranks 16-31 on n2" or "All 64 ranks". */
static struct phrase phrase_culprits(const struct job *job, const struct suspects *suspects)
{
	const char *host = suspects->worst.process->host;
	struct rank_list ranks = { 0 };
	struct phrase phrase = { "" };

	for (size_t i = 0; i < suspects->count; i++) {
		rank_list_add(&ranks, suspects->list[i].process->rank);
		if (host && strcmp(suspects->list[i].process->host, host) != 0)
			host = NULL;
	}
	if (suspects->count > 1 && suspects->count >= (size_t)job->size)
		phrase_append(&phrase, "all %s", phrase_count(suspects->count, "rank").text);
	else
		phrase_append(&phrase, "%s", rank_list_text(&ranks).text);
	if (host)
		phrase_append(&phrase, " on %s", host);
	return phrase;
}

static void report_host(const struct comparison *comparison, struct suspects *suspects,
			struct findings *findings)
{
	static const char *const advice[] = {
		[COMPUTES_LONGER] =
			"Either the work there grew, or the host slowed: check its clock "
			"frequency, temperature and memory at that time.",
		[IS_BLOCKED] = "Look for what it has waited for since then: a file system, "
			       "swapping, a lock or another thread.",
		[LACKS_CPU] =
			"Look for a process or thread that started on its cores at that time.",
	};
	struct harm harm = harm_of(comparison, suspects->worst.process);
	struct phrase cause = { "" };
	struct finding *finding;

	phrase_append(&cause, "The cause is on the host, and not in the network: %s ",
		      phrase_culprits(comparison->job, suspects).text);
	if (harm.fault == LACKS_CPU)
		phrase_append(&cause,
			      "%s kept from a CPU for %.0f%% of the time, against %.0f%% before.",
			      suspects->count > 1 ? "are" : "is", 100 * harm.after.cpu_wait,
			      100 * harm.before.cpu_wait);
	else if (harm.fault == IS_BLOCKED)
		phrase_append(&cause, "%s blocked for %.0f%% of the time, against %.0f%% before.",
			      suspects->count > 1 ? "are" : "is", 100 * harm.after.blocked,
			      100 * harm.before.blocked);
	else
		phrase_append(&cause, "%s %.2f times as long between the same MPI calls.",
			      suspects->count > 1 ? "compute" : "computes",
			      harm.after.outside * comparison->factor /
				      fmax(harm.before.outside, 1e-4));
	finding = add_slowdown(comparison, findings, cause.text);
	finding_advise(finding, "%s", advice[harm.fault]);
	finding_take_suspects(finding, suspects);
}

/* This is the share of a rank's time in which it waited for messages from one rank to another. */
struct link_wait {
	int from, to;
	double before, after;
	double share; /* This is its part of the job's extra time. */
};

/* Returns a sample's slot, in the time of the marks. */
static struct span slot_of(const struct thread *thread, size_t index)
{
	return (struct span){ elapsed(thread->start, slot_start(thread, index)),
			      elapsed(thread->start, slot_start(thread, index + 1)) };
}

static void add_link_waits(const struct comparison *comparison, const struct process *process,
			   struct map *links)
{
	const struct thread *thread = process->profile.counted;
	const struct rate_drop *drop = &comparison->drop;

	for (size_t i = 0; thread && thread->is_exact && i < thread->sample_count; i++) {
		const struct sample *sample = &thread->samples[i];
		struct span slot = slot_of(thread, i);
		struct link_wait *link;

		if (sample->state != SAMPLE_AWAITING_RECEIVE || sample->rank == NO_RANK ||
		    sample->explanation == PEER_LATE)
			continue;
		link = map_intern(links, rank_pair(sample->rank, process->rank), sizeof(*link));
		link->from = sample->rank;
		link->to = process->rank;
		link->before += time_within(&drop->before.periods, slot) / drop->before.ns;
		link->after += time_within(&drop->after.periods, slot) / drop->after.ns;
		link->share = growth(comparison, link->before, link->after);
	}
}

/*
 * Finds the links on which the waits grew. A sender that itself waits longer for a third rank only
 * passes the delay on. Returns how many there are, and stores the first few.
 */
static size_t find_slowed_links(const struct comparison *comparison,
				struct link_wait found[MAX_LINKS_NAMED])
{
	struct map links = { 0 }, by_receiver = { 0 };
	const struct link_wait *link;
	size_t count = 0;

	for (size_t i = 0; i < comparison->job->process_count; i++)
		add_link_waits(comparison, &comparison->job->processes[i], &links);
	for (size_t at = 0; (link = map_next(&links, &at));) {
		const struct link_wait *worst = map_get(&by_receiver, (uint64_t)link->to);

		if (link->share >= LINK_PART && (!worst || link->share > worst->share))
			must_put(&by_receiver, (uint64_t)link->to, link);
	}
	for (size_t at = 0; (link = map_next(&by_receiver, &at));) {
		const struct link_wait *upstream = map_get(&by_receiver, (uint64_t)link->from);

		if (upstream && (upstream->from != link->to || link->from > link->to))
			continue;
		if (count < MAX_LINKS_NAMED)
			found[count] = *link;
		count++;
	}
	map_free(&by_receiver);
	map_free_values(&links);
	return count;
}

static bool alters_traffic(const struct reported_rule *rule)
{
	return rule->altered;
}

static void add_ranks_of_rules(const struct job *job, struct finding *finding)
{
	for (size_t i = 0; i < job->process_count; i++)
		if (job->processes[i].has_altering_rule)
			finding_add_rank(finding, job->processes[i].rank);
}

static struct phrase phrase_rank_on_host(const struct job *job, int rank)
{
	const struct process *process = job_process_of(job, rank);
	struct phrase phrase = { "" };

	phrase_append(&phrase, "rank %d%s%s", rank, process ? " on " : "",
		      process ? process->host : "");
	return phrase;
}

static void report_link(const struct comparison *comparison, struct findings *findings)
{
	const struct job *job = comparison->job;
	struct link_wait links[MAX_LINKS_NAMED];
	size_t count = find_slowed_links(comparison, links);
	char *rules = rule_names(job->rules, alters_traffic);
	struct phrase cause = { "" };
	struct finding *finding;

	phrase_append(
		&cause,
		"The cause is %s: the ranks compute as before, and the extra time is inside MPI",
		job_host_count(job) > 1 || job->peers->link_count ?
			"a link" :
			"communication within the node");
	if (!count && job->size == 2)
		links[count++] = (struct link_wait){ .from = 0, .to = 1 };
	if (count && count <= MAX_LINKS_NAMED)
		phrase_append(&cause, ", on the messages between %s and %s%s",
			      phrase_rank_on_host(job, links->from).text,
			      phrase_rank_on_host(job, links->to).text,
			      phrase_others(count - 1, "link").text);
	phrase_append(&cause, ".");
	finding = add_slowdown(comparison, findings, cause.text);
	if (rules)
		finding_advise(finding, "Flow rules altered the traffic: %s.", rules);
	else
		finding_advise(finding,
			       "Check the network's error counters, routes and other traffic "
			       "at that time.");
	for (size_t i = 0; count <= MAX_LINKS_NAMED && i < count; i++) {
		finding_add_rank(finding, links[i].from);
		finding_add_rank(finding, links[i].to);
	}
	if (!finding->rank_count)
		add_ranks_of_rules(job, finding);
	free(rules);
}

/* Returns the part of the extra time in which the mean rank waits for one that is outside MPI. */
static double growth_of_late_waits(const struct comparison *comparison)
{
	const struct rate_drop *drop = &comparison->drop;
	const struct job *job = comparison->job;
	double before = 0, after = 0;

	for (size_t process = 0; process < job->process_count; process++) {
		const struct thread *thread = job->processes[process].profile.counted;

		for (size_t i = 0; thread && i < thread->sample_count; i++) {
			if (thread->samples[i].explanation != PEER_LATE)
				continue;
			before += time_within(&drop->before.periods, slot_of(thread, i));
			after += time_within(&drop->after.periods, slot_of(thread, i));
		}
	}
	return growth(comparison, before / drop->before.ns, after / drop->after.ns) /
	       (double)job->process_count;
}

static void report_turns(const struct comparison *comparison, struct findings *findings)
{
	finding_advise(
		add_slowdown(
			comparison, findings,
			"The ranks wait longer for each other, but the late rank keeps changing."),
		"Look for work that became uneven, or for noise on the hosts, at that time.");
}

static void report(const struct comparison *comparison, struct findings *findings)
{
	const struct job *job = comparison->job;
	double *shares = must_calloc(job->process_count, sizeof(*shares)), worst = 0, outside = 0;
	struct suspects suspects = { 0 };

	for (size_t i = 0; i < job->process_count; i++) {
		struct harm harm = harm_of(comparison, &job->processes[i]);

		worst = fmax(worst, shares[i] = harm.share);
		outside += harm.outside;
	}
	for (size_t i = 0; i < job->process_count && worst >= MAIN_PART; i++)
		if (shares[i] >= MAIN_PART * worst)
			suspects_add(&suspects, &job->processes[i], (uint64_t)(1e6 * shares[i]));
	if (suspects.count)
		report_host(comparison, &suspects, findings);
	else if (outside >= MAIN_PART && growth_of_late_waits(comparison) >= MAIN_PART)
		report_turns(comparison, findings);
	else
		report_link(comparison, findings);
	free(shares);
}

/* A drop that goes on in an unfinished job may cost more, so its share of the run does not matter. */
static bool is_costly(const struct process *process, const struct rate_drop *drop)
{
	return drop->lost_ns >= MIN_LOST_NS &&
	       (drop->lost_ns >= process->duration / MIN_LOST_ONE_IN ||
		(drop->continues && process->state != PROCESS_EXITED));
}

static int by_time(const void *left, const void *right)
{
	const struct rate_drop *a = left, *b = right;

	return compare_u64(a->time, b->time);
}

void find_slowdown(const struct job *job, struct findings *findings)
{
	struct rate_drop *drops = NULL, drop;
	size_t count = 0, examined = 0;

	for (size_t i = 0; i < job->process_count; i++) {
		const struct process *process = &job->processes[i];

		if (!process->progress.has_all_marks)
			continue;
		examined++;
		if (!rate_drop_find(&drop, &process->progress))
			continue;
		if (is_costly(process, &drop))
			*PUSH(drops, count) = drop;
		else
			rate_drop_free(&drop);
	}
	/* One rank may make fewer calls while the others take over its work. */
	if (count && 2 * count >= examined) {
		qsort(drops, count, sizeof(*drops), by_time);
		drop = drops[count / 2];
		report(&(struct comparison){ job, drop,
					     ns_per_call(&drop.after) / ns_per_call(&drop.before) },
		       findings);
	}
	while (count)
		rate_drop_free(&drops[--count]);
	free(drops);
}

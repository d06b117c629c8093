/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * This finding reports a job that became slower and stayed so. Each rank's time for the same work,
 * before and after the drop in its rate of MPI calls, shows where the cause is.
 */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "util/analysis/before_after.h"
#include "util/findings/delay_phrases.h"
#include "util/findings/suspects.h"
#include "util/model/peers.h"

#define MIN_LOST_NS (250 * NS_PER_MS)
#define MIN_LOST_ONE_IN 50

static struct finding *add_slowdown(const struct comparison *comparison, struct findings *findings,
				    const char *cause)
{
	return finding_add(
		findings, "slowdown",
		"A slowdown began %s after MPI_Init: the same work takes %.*f times as long as "
		"before, which has cost %s. %s",
		format_ns(comparison->drop.time).text, comparison->factor < 10 ? 2 : 0,
		comparison->factor, format_ns(comparison->drop.lost_ns).text, cause);
}

/* Returns "rank 3 on n2", "ranks 16-31 on n2" or "all 64 ranks". */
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
	struct delay delay = { 0 };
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
	if (harm.fault != LACKS_CPU &&
	    find_slower_code(comparison, suspects->worst.process, &delay.code))
		phrase_append(&cause, " Most of the extra time is %s.",
			      phrase_delay_code(&delay).text);
	finding = add_slowdown(comparison, findings, cause.text);
	finding_advise(finding, "%s", advice[harm.fault]);
	finding_take_suspects(finding, suspects);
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
	char *rules = rule_names(job->rules, has_altered);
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
	bool has_unknown = false;

	for (size_t i = 0; i < job->process_count; i++) {
		struct harm harm = harm_of(comparison, &job->processes[i]);

		worst = fmax(worst, shares[i] = harm.share);
		outside += harm.outside;
		has_unknown |= job->processes[i].progress.mark_count &&
			       isnan(harm.before.outside + harm.after.outside);
	}
	for (size_t i = 0; i < job->process_count && worst >= MAIN_PART; i++)
		if (shares[i] >= MAIN_PART * worst)
			suspects_add(&suspects, &job->processes[i], (uint64_t)(1e6 * shares[i]));
	if (suspects.count)
		report_host(comparison, &suspects, findings);
	else if (has_unknown)
		finding_advise(
			add_slowdown(comparison, findings, "The records do not show where."),
			"Compare the reports before and after that time, with --from and --to.");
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
	/*
	 * Half of the ranks must have slowed, as one may make fewer calls while others take over
	 * its work.
	 */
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

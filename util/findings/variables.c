/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * These findings report FI_ variables that libfabric ignores, that differ where they must agree, or
 * that turn its registration cache off.
 */

#include "util/model/variables.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "util/findings/findings.h"
#include "util/findings/phrases.h"
#include "util/model/job.h"
#include "util/system/variable_names.h"

#define MAX_UNKNOWN_NAMES_REPORTED 8

static void add_ranks(struct finding *finding, const struct job *job,
		      const struct variable *variable)
{
	for (size_t i = 0; i < variable->process_count; i++)
		finding_add_rank(finding, job->processes[variable->processes[i]].rank);
}

static bool is_defined_anywhere(struct variable *const *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (values[i]->status == SETTING_DEFINED)
			return true;
	return false;
}

/*
 * A name that resembles no known variable is taken to be another program's, unless it has the
 * prefix of the provider in use.
 */
static struct finding *judge_name(const struct job *job, struct findings *findings,
				  const struct variable *variable)
{
	const struct process *process = &job->processes[variable->processes[0]];
	const char *meant = variable_meant_by(variable->name);
	struct finding *finding;

	if (!meant && (variable->status != SETTING_UNDEFINED || variable_is_known(variable->name) ||
		       !variable_is_of(variable->name, process->provider)))
		return NULL;
	finding = finding_add(findings, "unknown-setting",
			      "%s=%s had no effect: libfabric has no variable of that name.",
			      variable->name, variable->value);
	if (meant)
		finding_advise(finding, "Did you mean %s?", meant);
	else
		finding_advise(finding, "Run 'fi_info -e' for those that it has.");
	return finding;
}

void find_unknown_settings(const struct job *job, struct findings *findings)
{
	size_t count, reported = 0;

	for (size_t i = 0; i < job->variables->count && reported < MAX_UNKNOWN_NAMES_REPORTED;
	     i += count) {
		struct variable **values =
			variables_named(job, job->variables->list[i]->name, &count);
		struct finding *finding = is_defined_anywhere(values, count) ?
						  NULL :
						  judge_name(job, findings, values[0]);

		reported += !!finding;
		for (size_t j = 0; finding && j < count; j++)
			add_ranks(finding, job, values[j]);
	}
}

/*
 * These variables must agree on all ranks. Others may differ, and some, such as a NIC's name, are
 * meant to.
 */
static const struct agreement {
	const char *name;
	const char *fallback; /* This is the default, or NULL if releases differ. */
	const char *consequence;
} agreements[] = {
	{ "FI_OFI_RXM_BUFFER_SIZE", "16384",
	  "rxm refuses a peer whose eager limit is not its own" },
	{ "FI_OFI_RXM_EAGER_LIMIT", NULL, "rxm refuses a peer whose eager limit is not its own" },
	{ "FI_OFI_RXM_USE_RNDV_WRITE", "0", "both ends of a large message must use one protocol" },
};

/* Parses a number or a truth value as libfabric does. */
static long number_in(const char *value)
{
	return text_list_find("true|yes|on", '|', value) >= 0 ? 1 : strtol(value, NULL, 0);
}

static bool are_alike(const struct agreement *agreement, const char *a, const char *b)
{
	a = a ? a : agreement->fallback;
	b = b ? b : agreement->fallback;
	return a && b ? number_in(a) == number_in(b) : a == b;
}

struct value_group {
	const char *value; /* The value is NULL if the variable is unset. */
	int *ranks;
	size_t count;
};

/* Divides the processes into those that agree with the first, and the others. */
static void split(const struct job *job, const struct agreement *agreement,
		  struct value_group groups[2])
{
	const char **values = must_calloc(job->process_count, sizeof(*values));
	size_t count;
	struct variable **set = variables_named(job, agreement->name, &count);

	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < set[i]->process_count && set[i]->status == SETTING_DEFINED;
		     j++)
			values[set[i]->processes[j]] = set[i]->value;
	for (size_t place = 0; place < job->process_count; place++) {
		size_t i = place;
		struct value_group *group;

		if (!job->processes[i].has_variables ||
		    !variable_is_of(agreement->name, job->processes[i].provider))
			continue;
		group = &groups[groups[0].count &&
				!are_alike(agreement, groups[0].value, values[i])];
		if (!group->count)
			group->value = values[i];
		if (are_alike(agreement, group->value, values[i]))
			*PUSH(group->ranks, group->count) = job->processes[i].rank;
	}
	free(values);
}

static struct phrase phrase_group(const struct value_group *group)
{
	struct rank_list ranks = rank_list_of(group->ranks, group->count);
	struct phrase phrase = { "" };

	phrase_append(&phrase, "%.64s on %s", group->value ? group->value : "unset",
		      rank_list_text(&ranks).text);
	return phrase;
}

static bool ended_well(const struct job *job)
{
	for (size_t i = 0; i < job->process_count; i++)
		if (job->processes[i].state != PROCESS_EXITED || job->processes[i].exit_status > 0)
			return false;
	return true;
}

void find_differing_settings(const struct job *job, struct findings *findings)
{
	for (size_t i = 0; i < ARRAY_SIZE(agreements); i++) {
		struct value_group groups[2] = { 0 };

		split(job, &agreements[i], groups);
		if (groups[1].count) {
			const struct value_group *few = &groups[groups[1].count <= groups[0].count];
			const struct value_group *most = &groups[few == groups];
			struct finding *finding =
				finding_add(findings, "settings-differ", "%s is %s but %s, and %s.",
					    agreements[i].name, phrase_group(few).text,
					    phrase_group(most).text, agreements[i].consequence);

			finding_advise(finding,
				       "Give every rank the same value, and check that the "
				       "launcher passes it to the other nodes.");
			finding->sorts_as = ended_well(job) ? "unknown-setting" : NULL;
			for (size_t j = 0; j < few->count + most->count; j++)
				finding_add_rank(finding, j < few->count ?
								  few->ranks[j] :
								  most->ranks[j - few->count]);
		}
		free(groups[0].ranks);
		free(groups[1].ranks);
	}
}

static const char *cache_turned_off_by(const struct job *job, size_t process)
{
	const char *monitor = variable_value(job, process, "FI_MR_CACHE_MONITOR");
	const char *count = variable_value(job, process, "FI_MR_CACHE_MAX_COUNT");

	if (monitor && !strcmp(monitor, "disabled"))
		return "FI_MR_CACHE_MONITOR=disabled";
	return count && !number_in(count) ? "FI_MR_CACHE_MAX_COUNT=0" : NULL;
}

/*
 * Returns the process of the finding's first rank, or SIZE_MAX if the finding is absent or names no
 * rank.
 */
static size_t process_in(const struct job *job, const struct findings *findings, const char *id)
{
	const struct finding *finding = findings_get(findings, id);
	const struct process *process =
		finding && finding->rank_count ? job_process_of(job, finding->ranks[0]) : NULL;

	return process ? index_of(job, process) : SIZE_MAX;
}

static bool is_stuck_registering(const struct job *job, size_t process)
{
	const struct liveness *liveness = &job->processes[process].liveness;

	for (size_t i = 0; i < liveness->thread_count; i++)
		if (liveness->threads[i].in_call &&
		    fiscope_op_traits(liveness->threads[i].in_call) & FISCOPE_REGISTERS)
			return true;
	return false;
}

static void report_stuck_cache(const struct job *job, struct findings *findings, size_t process)
{
	const char *monitor = variable_value(job, process, "FI_MR_CACHE_MONITOR");
	struct finding *finding = finding_add(
		findings, "registration-cache",
		"Rank %d is stuck registering memory, with the registration cache on and "
		"FI_MR_CACHE_MONITOR%s%s. The cache's monitor can deadlock with an allocator.",
		job->processes[process].rank, monitor ? "=" : " unset", monitor ? monitor : "");

	finding_advise(finding, "Try FI_MR_CACHE_MONITOR=%s, or else disabled.",
		       monitor && !strcmp(monitor, "userfaultfd") ? "memhooks" : "userfaultfd");
	finding_add_rank(finding, job->processes[process].rank);
	finding->sorts_as = "stuck-in-call";
}

/* This finding explains what other findings saw by a setting, so it must run after them. */
void find_registration_cache(const struct job *job, struct findings *findings)
{
	size_t stuck = process_in(job, findings, "stuck-in-call");
	size_t slow = min_u64(process_in(job, findings, "repeated-registration"),
			      process_in(job, findings, "registration-time"));
	const char *setting = slow == SIZE_MAX ? NULL : cache_turned_off_by(job, slow);
	struct finding *finding;

	if (stuck != SIZE_MAX && job->processes[stuck].has_variables &&
	    is_stuck_registering(job, stuck) && !cache_turned_off_by(job, stuck) &&
	    !provider_uses_sockets(job->processes[stuck].provider))
		report_stuck_cache(job, findings, stuck);
	if (!setting || provider_uses_sockets(job->processes[slow].provider))
		return;
	finding = finding_add(findings, "registration-cache",
			      "Rank %d ran with %s, so no registration was cached.",
			      job->processes[slow].rank, setting);
	finding_advise(finding, "Unset it. If the cache's monitor hung the job, try "
				"FI_MR_CACHE_MONITOR=userfaultfd or memhooks instead.");
	finding_add_rank(finding, job->processes[slow].rank);
}

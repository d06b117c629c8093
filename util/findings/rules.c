/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* These findings report flow rules that did not do what their author meant. */

#include <stdlib.h>

#include "util/findings/findings.h"
#include "util/findings/phrases.h"

#define MAX_REFUSALS_REPORTED 8

static bool never_matched(const struct reported_rule *rule)
{
	return rule->text && !rule->hits;
}

static bool fell_short(const struct reported_rule *rule)
{
	return rule->unhonoured;
}

void find_idle_rules(const struct job *job, struct findings *findings)
{
	char *names = rule_names(job->rules, never_matched);

	if (names)
		finding_advise(finding_add(findings, "rule-never-matched",
					   "Flow rules that never matched: %s.", names),
			       "Compare their terms with the job's operations, and look for an "
			       "earlier rule that ends the search.");
	free(names);
}

void find_unhonoured_rules(const struct job *job, struct findings *findings)
{
	char *names = rule_names(job->rules, fell_short);

	if (names)
		finding_advise(
			finding_add(findings, "rule-unhonoured",
				    "Flow rules with an action that could not always be "
				    "honoured: %s.",
				    names),
			"Such operations went on without it; fiscope-steer(7) lists the cases.");
	free(names);
}

void find_refused_rules(const struct job *job, struct findings *findings)
{
	size_t refused = 0;

	for (size_t i = 0; i < job->rules->count; i++)
		if (job->rules->list[i]->refusal && refused++ < MAX_REFUSALS_REPORTED)
			finding_add(findings, "rule-refused", "A flow rule was refused: %s",
				    job->rules->list[i]->refusal);
}

void find_omitted_rules(const struct job *job, struct findings *findings)
{
	if (job->rules->omitted)
		finding_advise(finding_add(findings, "rules-omitted",
					   "%s installs of flow rules found no room in the "
					   "records, so their hits are missing.",
					   format_count(job->rules->omitted).text),
			       "Raise FI_PERF_LIMIT.");
}

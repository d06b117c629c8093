/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This finding reports ports whose link went down while the job ran. */

#include <string.h>

#include "util/findings/findings.h"
#include "util/findings/phrases.h"
#include "util/model/ports.h"

static bool counts_outages(const struct port_counter *counter)
{
	return strstr(counter->span.name, "link_downed") ||
	       strstr(counter->span.name, "carrier_down_count");
}

void find_port_flaps(const struct job *job, struct findings *findings)
{
	const struct port_counter *worst = NULL;
	struct finding *finding;
	size_t rising = 0;

	for (size_t i = 0; i < job->ports->count; i++) {
		const struct port_counter *counter = job->ports->list[i];

		if (!change_of(counter) || !counts_outages(counter))
			continue;
		rising++;
		if (!worst || change_of(counter) > change_of(worst))
			worst = counter;
	}
	if (!worst)
		return;
	finding = finding_add(findings, "port-flapped",
			      "The link of %s/%u on %s went down %s during the job%s.",
			      worst->span.device, (unsigned int)worst->span.port, worst->host,
			      phrase_count(change_of(worst), "time").text,
			      phrase_others(rising - 1, "counter").text);
	finding_advise(finding, "Check its cable and its switch port.");
	for (size_t i = 0; i < job->process_count; i++)
		if (!strcmp(job->processes[i].host, worst->host))
			finding_add_rank(finding, job->processes[i].rank);
}

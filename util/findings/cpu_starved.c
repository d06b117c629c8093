/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A rank that could have run, and had no CPU. */

#include <string.h>

#include "util/analysis/shares.h"
#include "util/findings/suspects.h"

#define LEAST_CPU_WAIT 0.25
#define LEAST_CPU_WAIT_NS NS_PER_S

static size_t ranks_on_host(const struct job *job, const char *host)
{
	size_t count = 0;

	for (size_t i = 0; i < job->process_count; i++)
		count += !strcmp(job->processes[i].host, host);
	return count;
}

void find_cpu_starved(const struct job *job, struct findings *findings)
{
	struct suspects suspects = { 0 };
	const struct times *worst = NULL;
	struct finding *finding;

	for (size_t i = 0; i < job->process_count; i++) {
		const struct times *times = &job->processes[i].times;

		if (times->cpu_wait >= LEAST_CPU_WAIT_NS &&
		    share_in(times->cpu_wait, times->whole) >= LEAST_CPU_WAIT &&
		    suspects_add(&suspects, &job->processes[i], times->cpu_wait))
			worst = times;
	}
	if (!worst)
		return;
	finding = finding_add(
		findings, "cpu-starved",
		"%s waited for a CPU for %s, %.0f%% of its time, on %s, which runs "
		"%s. That stretches both computing and waiting.",
		phrase_suspects(&suspects).text, words_of_ns(worst->cpu_wait).text,
		100 * share_in(worst->cpu_wait, worst->whole), suspects.worst.process->host,
		phrase_count(ranks_on_host(job, suspects.worst.process->host), "rank").text);
	finding_advise(finding, "Give each rank and each busy thread a core of its own: check the "
				"binding, OMP_NUM_THREADS and other work on the host.");
	finding_take_suspects(finding, &suspects);
}

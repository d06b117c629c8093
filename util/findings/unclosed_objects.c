/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* This finding reports objects that were still open when a process exited. */

#include "util/findings/suspects.h"
#include "util/model/resources.h"

static struct phrase phrase_leaks(const struct record_layer *layer)
{
	struct phrase phrase = { "" };

	for (unsigned int fclass = 0; fclass < FISCOPE_CLASS_LIMIT; fclass++) {
		if (!still_open(layer, fclass))
			continue;
		phrase_append(&phrase, "%s%s %s", *phrase.text ? ", " : "",
			      format_count(still_open(layer, fclass)).text,
			      fiscope_class_name(fclass));
		if (fclass == FISCOPE_CLASS_MR)
			phrase_append(&phrase, " (%s)", format_bytes(layer->registered_bytes).text);
	}
	return phrase;
}

/* Nobody expects a process that gives up on an error to tidy up first. */
static bool meant_to_finish(const struct process *process)
{
	return process->state == PROCESS_EXITED && process->exit_status <= 0 &&
	       !(process->flags & RECORD_EXECS);
}

void find_unclosed_objects(const struct job *job, struct findings *findings)
{
	const struct record_layer *worst = NULL;
	struct suspects suspects = { 0 };
	struct finding *finding;

	for (size_t i = 0; i < job->process_count; i++) {
		const struct record_layer *objects = &job->processes[i].resources.objects;
		uint64_t open = 0;

		for (unsigned int fclass = 0; fclass < FISCOPE_CLASS_LIMIT; fclass++)
			open += still_open(objects, fclass);
		if (open && meant_to_finish(&job->processes[i]) &&
		    suspects_add(&suspects, &job->processes[i], open))
			worst = objects;
	}
	if (!worst)
		return;
	finding = finding_add(findings, "unclosed-objects", "%s exited with objects open: %s.",
			      phrase_suspects(&suspects).text, phrase_leaks(worst).text);
	finding_advise(finding,
		       "Close each with fi_close(); an MPI program should free its windows "
		       "and call MPI_Finalize().");
	finding_take_suspects(finding, &suspects);
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/findings/delay_phrases.h"

#include <ctype.h>
#include <stdlib.h>

const char *delay_kind(const struct delay *delay)
{
	return delay->code.state == CPU_BLOCKED ? "blocked" :
	       delay->code.state == CPU_DENIED	? "no-cpu" :
						  "computing";
}

struct phrase phrase_late_ranks(const struct delay *delay)
{
	int *ranks = must_calloc(delay->count, sizeof(*ranks));
	const char *host = delay->processes[0]->host;
	struct rank_list list;
	struct phrase phrase;

	for (size_t i = 0; i < delay->count; i++) {
		ranks[i] = delay->processes[i]->rank;
		host = host && !strcmp(host, delay->processes[i]->host) ? host : NULL;
	}
	list = rank_list_of(ranks, delay->count);
	free(ranks);
	phrase = rank_list_text(&list);
	phrase.text[0] = (char)toupper(phrase.text[0]);
	if (host)
		phrase_append(&phrase, " on %s", host);
	return phrase;
}

static void append_name(struct phrase *phrase, const char *before, const struct frame *frame,
			const char *after)
{
	char *name = frame_short_name(frame);

	phrase_append(phrase, "%s%s%s", before, name, after);
	free(name);
}

struct phrase phrase_call_path(const struct stack *stack)
{
	const struct frame *frame = &stack->site->frame;
	struct phrase phrase = { "" };

	phrase_append(&phrase, "%s", stack->site->text);
	if (frame->line && frame->function) {
		append_name(&phrase, " (", frame, ")");
		return phrase;
	}
	for (size_t i = stack->site_frame + 1; i < stack->frame_count; i++) {
		if (stack->frames[i].function &&
		    function_key(&stack->frames[i]) != function_key(frame)) {
			append_name(&phrase, " (from ", &stack->frames[i], ")");
			break;
		}
	}
	return phrase;
}

struct phrase phrase_delay_code(const struct delay *delay)
{
	const struct explanation *code = &delay->code;
	const struct frame *frame = code->frame;
	struct phrase phrase = { "" };

	if (code->before && !code->after && mpi_call_is_of_file(code->before->mpi_call) && !frame)
		return phrase_of("in %s", phrase_call_path(code->before).text);
	if (frame && frame_is_python(frame)) {
		phrase_append(&phrase, "in the Python interpreter");
	} else if (frame && frame->function) {
		append_name(&phrase, "in ", frame, strchr(frame->function, '(') ? "" : "()");
		if (frame->file && frame->line)
			phrase_append(&phrase, " at %s:%d", frame->file, frame->line);
		return phrase;
	} else if (frame) {
		phrase_append(&phrase, "in code of %s that has no symbols", frame->module->name);
	} else if (code->is_in_kernel) {
		phrase_append(&phrase, "in the kernel");
	}
	if (*phrase.text && code->before)
		phrase_append(&phrase, ", ");
	if (code->after && code->before && code->after == code->before)
		phrase_append(&phrase, "between the calls of ");
	else if (code->after && code->before)
		phrase_append(&phrase, "between %s and ", phrase_call_path(code->after).text);
	else if (code->before)
		phrase_append(&phrase, "before ");
	if (code->before)
		phrase_append(&phrase, "%s", phrase_call_path(code->before).text);
	else if (!*phrase.text)
		phrase_append(&phrase, "outside MPI");
	return phrase;
}

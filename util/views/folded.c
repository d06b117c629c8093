/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One line for each stack, from its outermost frame to the call, and then its time. */

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "util/model/profile.h"
#include "util/views/profile.h"

struct folded {
	const struct stack *stack;
	bool waiting;
	bool other_thread;
	uint64_t ns;
	char *text;
};

static void print_name(const char *name, FILE *out)
{
	for (; *name; name++)
		putc(*name == ';' ? ':' : *name, out);
}

static char *fold(const struct folded *line)
{
	const struct stack *stack = line->stack;
	size_t size;
	char *text;
	FILE *out = must_exist(open_memstream(&text, &size));

	if (line->other_thread)
		fputs("[other threads];", out);
	for (size_t i = stack ? stack->frame_count : 0; i--;) {
		char *name = frame_name(&stack->frames[i]);

		print_name(name, out);
		if (!i && stack->frames[i].line) {
			putc(' ', out);
			print_name(stack->site->place, out);
		}
		putc(';', out);
		free(name);
	}
	print_name(stack ? stack->site->call : "[no stack]", out);
	if (line->waiting)
		fputs(";[waiting]", out);
	fclose(out);
	return text;
}

static void add_thread(struct map *lines, const struct job *job, const struct thread *thread)
{
	bool other_thread = thread != job->profile->processes[thread->process].counted;

	MOMENT_EACH(moment, job, thread)
	{
		bool waiting = is_waiting(moment.use);
		struct folded *line;

		if (moment.use == USE_OUTSIDE)
			continue;
		line = map_intern(lines,
				  (uintptr_t)moment.stack * 4 + waiting * 2ULL + other_thread,
				  sizeof(*line));
		*line = (struct folded){ moment.stack, waiting, other_thread, line->ns + moment.ns,
					 NULL };
	}
}

static int by_text(const void *left, const void *right)
{
	return strcmp((*(const struct folded *const *)left)->text,
		      (*(const struct folded *const *)right)->text);
}

/* Stacks that differ only within the library fold into one line. */
void report_print_folded(const struct report *report, FILE *out)
{
	const struct job *job = &report->job;
	struct map lines = { 0 };
	struct folded *line, **sorted;
	size_t count;

	for (size_t i = 0; i < job->process_count; i++)
		for (size_t j = 0; j < job->profile->processes[i].thread_count; j++)
			if (job_shows(job, &job->processes[i]))
				add_thread(&lines, job, &job->profile->processes[i].threads[j]);
	for (size_t at = 0; (line = map_next(&lines, &at));)
		line->text = fold(line);
	sorted = (struct folded **)map_sorted(&lines, &count, by_text);
	for (size_t i = 0; i < count; i++) {
		if (i + 1 < count && !by_text(&sorted[i], &sorted[i + 1]))
			sorted[i + 1]->ns += sorted[i]->ns;
		else
			fprintf(out, "%s %" PRIu64 "\n", sorted[i]->text,
				(uint64_t)(sorted[i]->ns / NS_PER_US));
		free(sorted[i]->text);
	}
	free(sorted);
	map_free_values(&lines);
}

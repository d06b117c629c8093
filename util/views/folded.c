/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One line for each stack, from its outermost frame to the call, and then its time. */

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "util/analysis/shares.h"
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
		if (i == stack->site_frame && stack->frames[i].line) {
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

struct folding {
	struct map lines;
	bool other_thread;
};

static void add_line(struct folding *folding, const struct stack *stack, bool waiting, uint64_t ns)
{
	struct folded *line;

	if (!ns)
		return;
	line = map_intern(&folding->lines,
			  (uintptr_t)stack * 4 + waiting * 2ULL + folding->other_thread,
			  sizeof(*line));
	*line = (struct folded){ stack, waiting, folding->other_thread, line->ns + ns, NULL };
}

static void add_path(const struct path_times *path, void *folding)
{
	add_line(folding, path->stack, false, path->times.ns[USE_WORKING]);
	add_line(folding, path->stack, true, times_waiting(&path->times));
}

static struct map fold_job(const struct job *job)
{
	struct folding folding = { 0 };

	for (size_t i = 0; i < job->process_count; i++) {
		if (!job->processes[i].profile.counted || !job_shows(job, &job->processes[i]))
			continue;
		THREAD_EACH (thread, &job->processes[i].profile) {
			folding.other_thread = !thread->is_counted;
			thread_times(job, thread, 0, add_path, &folding);
		}
	}
	return folding.lines;
}

static int by_text(const void *left, const void *right)
{
	return strcmp((*(const struct folded *const *)left)->text,
		      (*(const struct folded *const *)right)->text);
}

/* Stacks that differ only within the library fold into one line. */
void report_print_folded(const struct report *report, FILE *out)
{
	struct map lines = fold_job(&report->job);
	struct folded *line, **sorted;
	size_t count;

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

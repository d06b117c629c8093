/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Folded stacks have a line for each call path, from its outermost frame on, and then its time. */

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "util/analysis/computing_paths.h"
#include "util/analysis/shares.h"
#include "util/views/profile.h"

struct folded {
	const struct stack *stack;
	bool waiting;
	bool other_thread;
	uint64_t ns;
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
	*line = (struct folded){ stack, waiting, folding->other_thread, line->ns + ns };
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

struct text_line {
	char *text;
	uint64_t ns;
};

struct text_lines {
	struct text_line *list;
	size_t count;
};

static void add_computing(const struct computing_path *path, void *arg)
{
	struct text_lines *lines = arg;
	struct text_line *line = PUSH(lines->list, lines->count);
	size_t size;
	FILE *out = must_exist(open_memstream(&line->text, &size));

	for (size_t i = 0; i < path->depth; i++) {
		char *name = frame_name(path->frames[i]);

		print_name(name, out);
		putc(';', out);
		free(name);
	}
	fputs(path->state->function, out);
	fclose(out);
	line->ns = path->ns;
}

static int by_text(const void *left, const void *right)
{
	return strcmp(((const struct text_line *)left)->text,
		      ((const struct text_line *)right)->text);
}

static void merge_lines(void *into, const void *from)
{
	((struct text_line *)into)->ns += ((const struct text_line *)from)->ns;
	free(((const struct text_line *)from)->text);
}

/* Stacks that differ only inside MPI or libfabric are merged into one line. */
void report_print_folded(const struct report *report, FILE *out)
{
	struct map paths = fold_job(&report->job);
	struct text_lines lines = { 0 };
	const struct folded *path;

	for (size_t at = 0; (path = map_next(&paths, &at));)
		*PUSH(lines.list, lines.count) = (struct text_line){ fold(path), path->ns };
	computing_paths_each(&report->job, add_computing, &lines);
	lines.count = coalesce(lines.list, lines.count, sizeof(*lines.list), by_text, merge_lines);
	for (size_t i = 0; i < lines.count; i++) {
		fprintf(out, "%s %" PRIu64 "\n", lines.list[i].text,
			(uint64_t)(lines.list[i].ns / NS_PER_US));
		free(lines.list[i].text);
	}
	free(lines.list);
	map_free_values(&paths);
}

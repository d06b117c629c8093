/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/views/report.h"

#include <stdlib.h>
#include <string.h>

#include "util/findings/phrases.h"
#include "util/table/formats.h"
#include "util/views/prose.h"
#include "util/views/tables.h"
#include "util/views/verdict.h"

#define PROGRAMS_NAMED 4

const struct listed_table report_tables[] = {
#define TABLE(name, where) { &name##_table, where },
#include "util/views/tables.def"
#undef TABLE
	{ 0 },
};

const struct table *report_table_named(const char *name, struct job_options *options)
{
	char names[1024] = "";

	EACH_TABLE (listed) {
		size_t len = strlen(names);

		if (!listed->table->name)
			continue;
		if (!strcmp(listed->table->name, name)) {
			options->detail |= !!(listed->where & NEEDS_DETAIL);
			return listed->table;
		}
		snprintf(names + len, sizeof(names) - len, "%s%s", len ? ", " : "",
			 listed->table->name);
	}
	usage_error("there is no table '%s'; there are: %s", name, names);
}

bool report_has(const struct report *report, enum finding_kind kind)
{
	for (size_t i = 0; i < report->findings.count; i++)
		if (report->findings.list[i]->kind <= kind)
			return true;
	return false;
}

void report_print_tables(const struct report *report,
			 size_t (*print)(const struct table *table, const void *source,
					 const char *option, FILE *out),
			 FILE *out)
{
	bool detail = report->job.options.detail;

	EACH_TABLE (listed)
		if (listed->where & (IN_TEXT | (detail ? IN_DETAIL : 0)))
			print(listed->table, report, detail ? NULL : "--detail", out);
}

static bool run_one_program(const struct process *a, const struct process *b)
{
	size_t len = strcspn(a->command, " ");

	return len == strcspn(b->command, " ") && !strncmp(a->command, b->command, len);
}

/* Returns the length of the words that begin both the command and start[0..len). */
static size_t words_in_common(const char *start, size_t len, const char *command)
{
	while (len && (strncmp(start, command, len) != 0 || (command[len] && command[len] != ' ')))
		while (--len && start[len] != ' ')
			;
	return len;
}

/*
 * Prints each program's command, and its ranks if there are several, as with a client and server.
 */
static void print_programs(const struct job *job, FILE *out)
{
	const struct process *firsts[PROGRAMS_NAMED];
	struct rank_list ranks[PROGRAMS_NAMED + 1] = { 0 };
	size_t shared[PROGRAMS_NAMED], count = 0;
	bool differ[PROGRAMS_NAMED] = { 0 };

	for (size_t i = 0; i < job->process_count; i++) {
		const struct process *process = &job->processes[i];
		size_t program = 0;

		while (program < count && !run_one_program(firsts[program], process))
			program++;
		if (program == count && count < PROGRAMS_NAMED) {
			firsts[count] = process;
			shared[count++] = strlen(process->command);
		} else if (program < count &&
			   strcmp(firsts[program]->command, process->command) != 0) {
			differ[program] = true;
			shared[program] = words_in_common(firsts[program]->command, shared[program],
							  process->command);
		}
		rank_list_add(&ranks[program], process->rank);
	}
	for (size_t i = 0; i < count; i++) {
		if (count > 1)
			fprintf(out, "%s: ", rank_list_text(&ranks[i]).text);
		fprintf(out, "%.*s%s\n", (int)shared[i], firsts[i]->command,
			differ[i] ? " ..." : "");
	}
	if (ranks[PROGRAMS_NAMED].count)
		fprintf(out, "%s: other programs\n", rank_list_text(&ranks[PROGRAMS_NAMED]).text);
}

void report_print_text(const struct report *report, FILE *out)
{
	const struct job *job = &report->job;
	char *warning = rules_warning(job), *summary = job_summary(job);
	char *verdict = report_verdict(report);

	if (warning)
		print_wrapped("", warning, terminal_width(out), out);
	print_programs(job, out);
	print_wrapped("", summary, terminal_width(out), out);
	print_wrapped("", verdict, terminal_width(out), out);
	if (job->options.filter.peers.count)
		fputs("Percentiles are not kept by peer; --detail shows each link's mean.\n", out);
	if (report->findings.count)
		fputs("\nFindings\n", out);
	print_folded_findings(&report->findings, out);
	report_print_tables(report, table_print_text, out);
	free(warning);
	free(summary);
	free(verdict);
}

void report_print_json(const struct report *report, FILE *out)
{
	struct json json = { .out = out };

	json_open_object(&json, NULL);
	json_uint(&json, "schema", JSON_SCHEMA);
	EACH_TABLE (listed)
		if (listed->where & IN_JSON &&
		    (report->job.options.detail || !(listed->where & NEEDS_DETAIL)))
			table_print_json(listed->table, report, &json);
	json_close_object(&json);
}

void report_print_prometheus(const struct report *report, FILE *out)
{
	const struct process *first = &report->job.processes[0];
	/* node_exporter refuses two files with the same series, so each job needs its own label. */
	char *job_id = *first->job ? must_format("%s", first->job) :
				     must_format("%s-%d", first->host, first->pid);

	EACH_TABLE (listed)
		if (listed->where & IN_METRICS)
			table_print_prometheus(listed->table, report, job_id, out);
	free(job_id);
}

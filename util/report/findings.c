/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdarg.h>
#include <stdlib.h>

#include "src/text.h"
#include "util/report/job.h"
#include "util/report/phrases.h"

void job_add_finding(struct job *job, const char *id, const char *format, ...)
{
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	text_make_printable(text);
	*PUSH(job->findings, job->finding_count) = (struct finding){ id, must_format("%s", text) };
}

static void print_text(const struct job *job, FILE *out)
{
	if (job->finding_count)
		fputs("\nFindings\n", out);
	for (size_t i = 0; i < job->finding_count; i++)
		print_bullet(job->findings[i].text, out);
}

void json_finding(struct json *json, const struct finding *finding)
{
	json_open_object(json, NULL);
	json_string(json, "id", finding->id);
	json_string(json, "text", finding->text);
	json_close_object(json);
}

static void print_json(const struct job *job, struct json *json)
{
	json_open_array(json, "findings");
	for (size_t i = 0; i < job->finding_count; i++)
		json_finding(json, &job->findings[i]);
	json_close_array(json);
}

static void free_findings(struct job *job)
{
	for (size_t i = 0; i < job->finding_count; i++)
		free(job->findings[i].text);
	free(job->findings);
}

const struct section findings_section = {
	.text = print_text,
	.json = print_json,
	.free = free_findings,
};

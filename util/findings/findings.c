/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/findings/findings.h"

#include <stdlib.h>
#include <string.h>

#include "src/text/text.h"

#define MAX_RANKS 256

static const struct row {
	const char *id;
	void (*find)(const struct job *job, struct findings *findings);
	enum finding_kind kind;
	const char *explains;
} rows[] = {
#define FINDING(id, function, kind, explains) { id, function, kind, explains },
#include "util/findings/findings.def"
#undef FINDING
};

struct finding *finding_add(struct findings *findings, const char *id, const char *evidence, ...)
{
	struct finding *finding = must_calloc(1, sizeof(*finding));
	va_list args;

	va_start(args, evidence);
	finding->evidence = must_vformat(evidence, args);
	va_end(args);
	text_make_printable(finding->evidence);
	finding->id = id;
	return *PUSH(findings->list, findings->count) = finding;
}

void finding_advise(struct finding *finding, const char *advice, ...)
{
	va_list args;

	free(finding->advice);
	va_start(args, advice);
	finding->advice = must_vformat(advice, args);
	va_end(args);
	text_make_printable(finding->advice);
}

static bool names_rank(const struct finding *finding, int rank)
{
	for (size_t i = 0; i < finding->rank_count; i++)
		if (finding->ranks[i] == rank)
			return true;
	return false;
}

bool finding_add_rank(struct finding *finding, int rank)
{
	if (finding->rank_count < MAX_RANKS && rank != NO_RANK && !names_rank(finding, rank))
		*PUSH(finding->ranks, finding->rank_count) = rank;
	return finding->rank_count < MAX_RANKS;
}

const struct finding *findings_get(const struct findings *findings, const char *id)
{
	for (size_t i = 0; i < findings->count; i++)
		if (!strcmp(findings->list[i]->id, id))
			return findings->list[i];
	return NULL;
}

static const struct row *row_of(const struct finding *finding)
{
	const char *id = finding->sorts_as ? finding->sorts_as : finding->id;
	const struct row *row = rows;

	while (*row->id && strcmp(row->id, id) != 0)
		row++;
	return row;
}

static bool has_run(const struct row *row)
{
	for (const struct row *earlier = rows; earlier < row; earlier++)
		if (earlier->find == row->find)
			return true;
	return false;
}

/* Sorts by row of findings.def. Findings of one row stay in the order in which they were added. */
static void put_in_order(struct findings *findings)
{
	struct finding **ordered = NULL;
	size_t count = 0;

	for (const struct row *row = rows; row < rows + ARRAY_SIZE(rows); row++)
		for (size_t i = 0; i < findings->count; i++)
			if (row_of(findings->list[i]) == row)
				*PUSH(ordered, count) = findings->list[i];
	free(findings->list);
	findings->list = ordered;
}

static bool explains(const struct finding *cause, const struct finding *symptom)
{
	return *symptom->id && text_list_find(row_of(cause)->explains, ',', symptom->id) >= 0 &&
	       (!cause->rank_count || !symptom->rank_count || names_rank(cause, symptom->ranks[0]));
}

static struct finding *cause_of(const struct findings *findings, size_t index)
{
	const struct finding *symptom = findings->list[index];

	for (size_t i = 0; row_of(findings->list[i]) < row_of(symptom); i++)
		if (explains(findings->list[i], symptom))
			return findings->list[i]->cause ? findings->list[i]->cause :
							  findings->list[i];
	return NULL;
}

void findings_find(struct findings *findings, const struct job *job)
{
	*findings = (struct findings){ 0 };
	for (const struct row *row = rows; row < rows + ARRAY_SIZE(rows); row++)
		if (!has_run(row))
			row->find(job, findings);
	put_in_order(findings);
	for (size_t i = 0; i < findings->count; i++) {
		struct finding *finding = findings->list[i];

		finding->kind = row_of(finding)->kind;
		finding->cause = cause_of(findings, i);
		finding->text = must_format("%s%s%s", finding->evidence, finding->advice ? " " : "",
					    finding->advice ? finding->advice : "");
	}
	for (size_t i = findings->count; i--;) {
		struct finding *finding = findings->list[i];

		if (!finding->cause)
			continue;
		finding->next_symptom = finding->cause->symptoms;
		finding->cause->symptoms = finding;
	}
}

bool verdicts_alarm(const struct findings *findings)
{
	for (size_t i = 0; i < findings->verdict_count; i++)
		if (findings->verdicts[i].is_alarm)
			return true;
	return false;
}

void finding_add_verdict(struct findings *findings, const struct verdict *verdict,
			 const char *sorts_as)
{
	struct finding *finding;
	size_t alike = 0;

	for (size_t i = 0; i < findings->count; i++)
		alike += !strcmp(findings->list[i]->id, verdict->id);
	if (alike >= FINDINGS_OF_A_KIND)
		return;
	finding = finding_add(findings, verdict->id, "%s", verdict->evidence);
	finding_advise(finding, "%s", verdict->advice);
	finding->sorts_as = sorts_as;
	for (size_t i = 0; i < verdict->rank_count && finding_add_rank(finding, verdict->ranks[i]);)
		i++;
}

void verdict_free(struct verdict *verdict)
{
	free(verdict->evidence);
	free(verdict->advice);
	free(verdict->ranks);
}

void findings_drop_from(struct findings *findings, size_t first)
{
	while (findings->verdict_count)
		verdict_free(&findings->verdicts[--findings->verdict_count]);
	while (findings->count > first) {
		struct finding *finding = findings->list[--findings->count];

		free(finding->evidence);
		free(finding->advice);
		free(finding->text);
		free(finding->ranks);
		free(finding);
	}
}

void findings_free(struct findings *findings)
{
	findings_drop_from(findings, 0);
	free(findings->list);
	free(findings->verdicts);
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_FINDINGS_H
#define UTIL_FINDINGS_FINDINGS_H

/*
 * Findings say what is wrong with a job. Each is derived from the job's loaded records (struct job)
 * by a function that has a row in findings.def.
 */

#include "util/model/job.h"

/* The most severe kind comes first. */
enum finding_kind {
	KIND_HANG,
	KIND_FAILURE,
	KIND_SLOW,
	KIND_REMARK,
	KIND_CAVEAT, /* A caveat is about the records, not about the job. */
};

struct finding {
	const char *id;
	char *evidence;
	char *advice; /* The advice is the next step, or NULL. */
	int *ranks; /* These are the ranks to look at, the likeliest first. */
	size_t rank_count;
	unsigned int sized_op; /* If this is not 0, the operation's size classes are evidence. */
	/* If set, findings.def's row for this id gives the finding's order, kind and symptoms. */
	const char *sorts_as;
	/* The following members are set once all findings have been found. */
	enum finding_kind kind;
	char *text; /* The text is the evidence followed by the advice. */
	struct finding *cause; /* This is the root finding that explains this one, or NULL. */
	/* This heads the list of findings that this one explains. */
	const struct finding *symptoms;
	const struct finding *next_symptom;
};

/* A verdict says why one group of ranks waits. Only the first few with each id become findings. */
struct verdict {
	const char *id;
	char *evidence;
	char *advice;
	int *ranks; /* The ranks are a cycle in order, or else the likeliest is first. */
	size_t rank_count;
	size_t waiting; /* This many other ranks wait on those, directly or not. */
	uint64_t waited_ns;
	bool is_alarm; /* The ranks of a healthy job would not wait in this way. */
	bool is_certain; /* The records single the first rank out. */
	bool is_proven; /* Some of the ranks can never go on. */
};

#define FINDINGS_OF_A_KIND 3

struct findings {
	struct finding **list; /* The order is that of findings.def. */
	size_t count;
	struct verdict *verdicts;
	size_t verdict_count;
};

void findings_find(struct findings *findings, const struct job *job);
void findings_free(struct findings *findings);
/*
 * Returns the first finding with this id, or NULL. A finding's function sees only those of earlier
 * rows.
 */
const struct finding *findings_get(const struct findings *findings, const char *id);

/* Forgets the findings from an index on, and all verdicts. */
void findings_drop_from(struct findings *findings, size_t first);
void verdict_free(struct verdict *verdict);
bool verdicts_alarm(const struct findings *findings);
/* Adds a finding with the verdict's texts, unless FINDINGS_OF_A_KIND have its id already. */
void finding_add_verdict(struct findings *findings, const struct verdict *verdict,
			 const char *sorts_as);

/*
 * The functions of findings.def call this. The id must outlast the job, and texts are whole
 * sentences.
 */
struct finding *finding_add(struct findings *findings, const char *id, const char *evidence, ...)
	PRINTF(3, 4);
void finding_advise(struct finding *finding, const char *advice, ...) PRINTF(2, 3);
/* Ignores NO_RANK and repeats. Returns false once the finding's list is full. */
bool finding_add_rank(struct finding *finding, int rank);

#define FINDING(id, function, kind, explains) \
	void function(const struct job *job, struct findings *findings);
#include "util/findings/findings.def"
#undef FINDING

#endif

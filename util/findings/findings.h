/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_FINDINGS_FINDINGS_H
#define UTIL_FINDINGS_FINDINGS_H

/*
 * Findings say what is wrong with a job. Each is a function of the model, and has a row in
 * findings.def.
 */

#include "util/model/job.h"

/* The most severe kind comes first. */
enum finding_kind {
	KIND_HANG,
	KIND_FAILURE,
	KIND_SLOW,
	KIND_REMARK,
	KIND_CAVEAT, /* about the records, and not about the job */
};

struct finding {
	const char *id;
	char *evidence;
	char *advice; /* the next step; NULL if there is none */
	int *ranks; /* those to look at, the likeliest first */
	size_t rank_count;
	unsigned int sized_op; /* an operation whose size classes are evidence; else 0 */
	const char *sorts_as; /* optional: the id whose place, kind and symptoms it takes */
	/* The following members are set once all findings have been found. */
	enum finding_kind kind;
	char *text; /* evidence and advice */
	struct finding *cause; /* the finding that explains it; that one has no cause */
	const struct finding *symptoms; /* the first of those that it explains */
	const struct finding *next_symptom;
};

/* A verdict says why one group of ranks waits. Only the first few with each id become findings. */
struct verdict {
	const char *id;
	char *evidence;
	char *advice;
	int *ranks; /* a cycle in order, or else the likeliest first */
	size_t rank_count;
	size_t waiting; /* other ranks that wait on those, directly or not */
	uint64_t waited_ns;
	bool is_alarm; /* The ranks of a healthy job do not wait so. */
	bool is_certain; /* The records single the first rank out. */
	bool is_proven; /* Some of the ranks can never go on. */
};

#define FINDINGS_OF_A_KIND 3

struct findings {
	struct finding **list; /* in the order of findings.def */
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
/* Copies the verdict, unless there are enough findings with its id. */
void finding_add_verdict(struct findings *findings, const struct verdict *verdict,
			 const char *sorts_as);

/*
 * The functions of findings.def call this. The id must outlast the job, and texts are whole
 * sentences.
 */
struct finding *finding_add(struct findings *findings, const char *id, const char *evidence, ...)
	PRINTF(3, 4);
void finding_advise(struct finding *finding, const char *advice, ...) PRINTF(2, 3);
/* Ignores NO_RANK and repeats. Returns false once the finding has no room for more. */
bool finding_add_rank(struct finding *finding, int rank);

#define FINDING(id, function, kind, explains) \
	void function(const struct job *job, struct findings *findings);
#include "util/findings/findings.def"
#undef FINDING

#endif

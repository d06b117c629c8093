/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_NOTES_H
#define UTIL_MODEL_NOTES_H

/* This part has the named texts (notes) and counters that hooks record, added up over the job. */

#include "util/model/job.h"

struct note {
	enum block_type type;
	char name[sizeof(((struct record_note *)0)->name)];
	char *text; /* The text is the first process's. */
	uint64_t total; /* This is a counter's sum, or how often a note was made. */
};

struct notes {
	struct map by_name;
	struct note **list;
	size_t count;
};

#endif

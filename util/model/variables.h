/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_MODEL_VARIABLES_H
#define UTIL_MODEL_VARIABLES_H

/* This part has the FI_ variables that the processes ran with. */

#include "src/record/setup.h"
#include "util/model/job.h"

/* This is one value of one variable. */
struct variable {
	char *name;
	char *value;
	/* The status is SETTING_DEFINED if any process's libfabric defines the variable. */
	enum setting_status status;
	size_t *processes; /* The processes are in rising order. */
	size_t process_count;
};

struct variables {
	struct map by_text;
	/* The list is sorted by name, and then has the commonest value first. */
	struct variable **list;
	size_t count;
};

/* The values of one name lie together in the list. Returns the first, and how many there are. */
struct variable **variables_named(const struct job *job, const char *name, size_t *count);
bool variable_is_set_in(const struct variable *variable, size_t process);
/* Returns NULL if the variable was not set in the process. */
const char *variable_value(const struct job *job, size_t process, const char *name);

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_TIMELINE_EVENT_H
#define UTIL_TIMELINE_EVENT_H

/* reader.c looks these descriptions up once for each kind of event in each trace. */

#include <babeltrace2/babeltrace.h>

#include "util/timeline/reader.h"

struct host {
	/* The host's monotonic clock read 0 at this time, in nanoseconds since 1970. */
	int64_t epoch;
	char name[];
};

enum field_type { TYPE_ABSENT, TYPE_UNSIGNED, TYPE_SIGNED, TYPE_BYTES };

struct event_class {
	const bt_event_class *source;
	const char *name; /* The name is NULL for another tracepoint provider's event. */
	enum event_kind kind;
	const char *host;
	const struct coverage *coverage;
	int64_t correction; /* This many nanoseconds are added to the events' times. */
	struct {
		enum field_type type;
		uint64_t index;
	} fields[FIELD_COUNT];
};

/* Fills in name, kind and fields from source. */
void event_class_describe(struct event_class *class);

#endif

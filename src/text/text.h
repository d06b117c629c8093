/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_TEXT_TEXT_H
#define SRC_TEXT_TEXT_H

#include "src/base/base.h"

/* Copies as much as fits, without cutting a UTF-8 sequence, and terminates it. NULL gives "". */
void text_copy(char *to, size_t size, const char *from);
#define TEXT_COPY(array, from) text_copy(array, sizeof(array), from)

/* Replaces control characters and bytes that are not UTF-8 with '?', in place. */
void text_make_printable(char *text);

struct printable {
	char text[4096];
};

/* Returns a printable copy, for a path or other text of the user's that goes to a terminal. */
struct printable text_printable(const char *text);

/* Replaces all but letters, digits, '.', '-' and '_' with '_', in place. */
void text_make_file_name(char *text);

/* Quoting turns one byte into at most this many. */
#define TEXT_QUOTED_BYTE 9

/* Quotes the text as one printable word of a shell command, truncated if it does not fit. */
void text_quote(char *to, size_t size, const char *from);

/* Finds a spelling suggestion. Offer each valid word, and best is then the closest, or NULL. */
struct suggestion {
	const char *typed;
	const char *best;
	size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *word);

/* Returns the index of the word in a separated list, ignoring letter case, or -1. */
int text_list_find(const char *list, char separator, const char *word);

/*
 * Writes one "fiscope: " line to stderr in a single call, so that ranks' lines do not mix. It
 * writes nothing if the process has replaced stderr with another file.
 */
void say(const char *format, ...) PRINTF(1, 2);

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_TEXT_TEXT_H
#define SRC_TEXT_TEXT_H

#include "src/base/base.h"

/* Copies as much as fits, without cutting a UTF-8 sequence, and terminates it. NULL is "". */
void text_copy(char *to, size_t size, const char *from);
#define TEXT_COPY(array, from) text_copy(array, sizeof(array), from)

/* Replaces control characters and bytes that are not UTF-8 with '?', in place. */
void text_make_printable(char *text);

struct printable {
	char text[4096];
};

/* The same on a copy, for a path or any other text of the user's that goes to a terminal. */
struct printable text_printable(const char *text);

/* Replaces all but letters, digits, '.', '-' and '_' with '_', in place. */
void text_make_file_name(char *text);

/* The most bytes that one of the text becomes. */
#define TEXT_QUOTED_BYTE 9

/* The text as one printable word of a shell command; cut short if it does not fit. */
void text_quote(char *to, size_t size, const char *from);

/* Offer each valid word in turn; best is then the likely meaning of typed, or NULL. */
struct suggestion {
	const char *typed;
	const char *best;
	size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *word);

/* Whether the separated list holds the word, in any letter case. Returns its place, or -1. */
int text_list_find(const char *list, char separator, const char *word);

/*
 * Writes "fiscope: text\n" to stderr in one piece, so that ranks' lines do not mix. Writes nothing
 * if the process has since put another file in place of stderr.
 */
void say(const char *format, ...) PRINTF(1, 2);

#endif

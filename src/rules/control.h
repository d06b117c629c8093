/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_CONTROL_H
#define SRC_RULES_CONTROL_H

/*
 * 'fiscope rules' talks to a job through files in the job directory, which every node can reach.
 *
 *   BASE.steer         The process is alive while this is locked. It holds "RANK PID HOST" on
 *                      a line, and then a doorbell byte.
 *   BASE.request       This holds "VERB TICKET SOURCE", and then a rule or a name on each line.
 *   BASE.TICKET.reply  This holds "ok" or "refused", and then a rule or an error on each line.
 *   BASE.idle          This lists the rules of a process with no fabric open, which cannot answer.
 *   BASE.N.queued      An idle process serves this request when it opens a fabric. N starts at 0.
 *
 * The command changes the doorbell to make the process look for a request at once. Seeing that
 * takes no system call, but works only on a local file system; elsewhere the process polls.
 * Whichever side unlinks a request owns it: the process to serve it, or the command to withdraw it.
 */

#include "src/base/base.h"

#define CONTROL_PRESENCE ".steer"
#define CONTROL_REQUEST ".request"
#define CONTROL_REPLY "%s.%llx.reply"
#define CONTROL_IDLE ".idle"
#define CONTROL_QUEUED "%s.%u.queued"
#define CONTROL_OK "ok\n"
#define CONTROL_REFUSED "refused\n"

#define CONTROL_VERBS "replace|add|remove|list"
enum control_verb { VERB_REPLACE, VERB_ADD, VERB_REMOVE, VERB_LIST };

struct control_request {
	enum control_verb verb;
	const char *ticket;
	const char *source;
	char *body;
	size_t body_len;
};

/* Parses a NUL-terminated request in place. Returns false if the text is not a request. */
bool control_request_read(struct control_request *request, char *text, size_t len);
/* Splits the body of a removal into names. The caller frees the list, which is NULL on failure. */
const char **control_request_names(struct control_request *request, size_t *count);

/* A listed rule has these columns, separated by tabs. */
enum control_column {
	COLUMN_NAME,
	COLUMN_BACKEND,
	COLUMN_HITS,
	COLUMN_BYTES,
	COLUMN_UNHONOURED,
	COLUMN_TEXT,
	COLUMN_COUNT,
};

#endif

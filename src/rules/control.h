/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_CONTROL_H
#define SRC_RULES_CONTROL_H

/*
 * How 'fiscope rules' talks to a job: by files in its directory, which reach every node.
 *
 *   BASE.steer           the process is there: "RANK PID HOST" on a line, then one byte of notice.
 *                        It is locked while the process lives.
 *   BASE.request         "VERB TICKET SOURCE" on a line, then rules or a name on each line
 *   BASE.TICKET.reply    "ok" or "refused" on a line, then a rule or an error on each line
 *   BASE.idle            the process has no fabric open, and so no thread to answer: its rules
 *   BASE.N.queued        a request that it serves when it opens one, with N counting from 0
 *
 * The command changes the notice to have the process look for a request at once. That takes no
 * system call to see, but works on a local file system alone; elsewhere the process looks now and then.
 * Whichever side unlinks a request has it: the process to serve it, or the command to withdraw it.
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

/* Takes apart, in place, a text that is terminated beyond its length. False if it is no request. */
bool control_request_read(struct control_request *request, char *text, size_t len);
/* Takes the body of a removal apart too. The caller frees the list, which is NULL without memory. */
const char **control_request_names(struct control_request *request, size_t *count);

/* The columns of a listed rule, between tabs. */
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

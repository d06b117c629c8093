/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_TEXT_SECRETS_H
#define SRC_TEXT_SECRETS_H

/*
 * Copies the user's text in a form that is safe to record and share. The value of anything whose
 * name looks like a secret's becomes "***", and so do the credentials in a URL. Each function
 * copies as much as fits, terminates it, and allocates nothing.
 */

#include "src/base/base.h"

/* Copies the value of a variable or option. */
void secrets_mask_value(char *to, size_t size, const char *name, const char *value);
/* Copies NUL-terminated arguments, as in /proc/PID/cmdline, and joins them with spaces. */
void secrets_mask_arguments(char *to, size_t size, const char *arguments, size_t len);
/* Copies arguments that are already joined. A secret is taken to last until the next option. */
void secrets_mask_line(char *to, size_t size, const char *line);

#endif

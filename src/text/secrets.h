/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_TEXT_SECRETS_H
#define SRC_TEXT_SECRETS_H

/*
 * Copies of the user's text that are fit to record and to share. The value of anything whose name
 * looks like a secret's becomes "***", and so do the credentials in a URL. Each function copies
 * as much as fits, terminates it, and allocates nothing.
 */

#include "src/base/base.h"

/* The value of a variable or option. */
void secrets_mask_value(char *to, size_t size, const char *name, const char *value);
/* Arguments that each end with a zero byte, as in /proc/PID/cmdline. They are joined by spaces. */
void secrets_mask_arguments(char *to, size_t size, const char *arguments, size_t len);
/* Arguments that are already joined by spaces. A secret is taken to last until the next option. */
void secrets_mask_line(char *to, size_t size, const char *line);

#endif

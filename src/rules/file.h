/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_RULES_FILE_H
#define SRC_RULES_FILE_H

#include "src/rules/error.h"

#define RULE_FILE_MAX (256U << 20)

/*
 * These return a file's or pipe's bytes and a NUL, for the caller to free, or NULL with an error.
 */
char *rule_fd_read(int fd, size_t *len, struct rule_errors *errors);
char *rule_file_read(const char *path, size_t *len, struct rule_errors *errors);

#endif

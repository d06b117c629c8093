/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_STEER_INSTALL_H
#define PROV_STEER_INSTALL_H

/* Replaces one rule set with another, and tells the hooks of each rule's outcome and totals. */

#include <stdio.h>

#include <fiscope/steer.h>

#include "prov/steer/objects.h"

/*
 * These return 0 or a negative libfabric error. *why is then a line for each error, for the caller
 * to free, or NULL. source names where the rules came from.
 */
int install_text(const char *bytes, size_t len, bool replaces, const char *source, char **why);
int install_file(const char *path, char **why);
/* Removes every rule if count is 0. */
int install_remove(const char *const *names, size_t count, const char *source, char **why);

int install_query(const char *name, struct fiscope_steer_totals *totals);
int install_name_object(const char *name, enum fiscope_steer_object kind, void *object,
			void *ibv_context);
void install_list(FILE *out);

void install_tick(uint64_t now);
/* Reports every rule's totals. Call it when the process goes idle and install_tick() stops. */
void install_report(void);
void install_stop(void);
void install_forked(void);

#endif

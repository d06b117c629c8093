/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_SYMBOLIZE_IMAGE_H
#define UTIL_SYMBOLIZE_IMAGE_H

/* One program or library, opened with libdw. Addresses are those of its file. */

#include <elfutils/libdwfl.h>

#include "src/base/base.h"

struct image_symbol {
	uint64_t address;
	uint64_t size;
	const char *name;
	bool weak;
};

struct image {
	Dwfl *session;
	Dwfl_Module *module;
	Elf *elf;
	struct image_symbol *functions; /* by address */
	size_t function_count;
	struct image_symbol *imports; /* by the address of their slot in the GOT */
	size_t import_count;
};

/* Takes the descriptor over. Call image_close() whether or not it succeeds. */
bool image_open(struct image *image, const char *path, int fd);
void image_close(struct image *image);

/* Where the instruction before a return address leads, if it is a direct call; else 0. */
uint64_t image_call_target(const struct image *image, uint64_t address);
/* These return NULL if they cannot tell. */
const char *image_function_at(const struct image *image, uint64_t address);
/* What the instruction before a return address calls. A tail call leaves no other trace of it. */
const char *image_callee_before(const struct image *image, uint64_t address);

#endif

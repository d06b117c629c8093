/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef UTIL_SYMBOLIZE_IMAGE_H
#define UTIL_SYMBOLIZE_IMAGE_H

/* An image is a program or library, opened with libdw. Addresses are relative to its file. */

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
	struct image_symbol *functions; /* These are sorted by address. */
	size_t function_count;
	struct image_symbol *imports; /* These are sorted by the address of their GOT slot. */
	size_t import_count;
};

/* Takes ownership of the descriptor. Call image_close() even if this fails. */
bool image_open(struct image *image, const char *path, int fd);
void image_close(struct image *image);

/* Returns the target of the direct call before a return address, or 0 if there is none. */
uint64_t image_call_target(const struct image *image, uint64_t address);
/* This and image_callee_before() return NULL if the name is unknown. */
const char *image_function_at(const struct image *image, uint64_t address);
/* Returns the function called just before a return address, which may have left by a tail call. */
const char *image_callee_before(const struct image *image, uint64_t address);

#endif

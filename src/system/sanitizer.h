/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef SRC_SYSTEM_SANITIZER_H
#define SRC_SYSTEM_SANITIZER_H

/*
 * A job built with ThreadSanitizer sees fiscope's calls of the C library, but not the atomics that
 * order them, and so would report races and fail. These hide a thread's accesses from it.
 */

#ifdef __SANITIZE_THREAD__
/* fiscope itself is built with the sanitizer, which then sees everything. */
static inline void sanitizer_ignore_begin(void)
{
}

static inline void sanitizer_ignore_end(void)
{
}
#else
/* The sanitizer's runtime defines these. They cover writes as well as reads. */
__attribute__((weak, visibility("default"))) void AnnotateIgnoreReadsBegin(const char *file,
									   int line);
__attribute__((weak, visibility("default"))) void AnnotateIgnoreReadsEnd(const char *file,
									 int line);

static inline void sanitizer_ignore_begin(void)
{
	if (AnnotateIgnoreReadsBegin)
		AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
}

static inline void sanitizer_ignore_end(void)
{
	if (AnnotateIgnoreReadsEnd)
		AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
}
#endif

#endif

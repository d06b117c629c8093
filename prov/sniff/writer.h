/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef PROV_SNIFF_WRITER_H
#define PROV_SNIFF_WRITER_H

/* The writer thread moves frames from the queues to the file, so that only it waits for the disk. */

#include "src/base/base.h"

void writer_start(void);
void writer_tick(uint64_t now);
/* If idle is true, the thread ends once it has emptied the queues. If false, it starts again. */
void writer_idle(bool idle);
/* Waits for the last frames, and tells the report what became of them all. */
void writer_stop(void);
void writer_forked(void);

#endif

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Registers host and GPU memory with the mock provider. The GPUs' addresses cannot be read. */

#include <sys/mman.h>

#include "fabtests/common/rig.h"

#define GPU_SIZE (1 << 20)

static void register_once(struct rig *rig, void *address, size_t len, enum fi_hmem_iface iface,
			  int device)
{
	struct fi_mr_attr attr = { .mr_iov = &(struct iovec){ address, len },
				   .iov_count = 1,
				   .access = FI_REMOTE_WRITE,
				   .iface = iface,
				   .device.cuda = device };
	struct fid_mr *mr;

	MUST(fi_mr_regattr(rig->domain, &attr, 0, &mr));
	MUST(fi_close(&mr->fid));
}

int main(void)
{
	void *gpu = mmap(NULL, GPU_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	static char host[4096];
	struct rig rig;

	rig_open(&rig, rig_hints("mock", FI_RMA));
	MUST(fi_close(&rig_register(&rig, host, sizeof(host))->fid));
	register_once(&rig, host, 100, FI_HMEM_SYSTEM, 9);
	register_once(&rig, gpu, GPU_SIZE, FI_HMEM_CUDA, 0);
	register_once(&rig, gpu, GPU_SIZE, FI_HMEM_CUDA, 3);
	register_once(&rig, gpu, GPU_SIZE / 2, FI_HMEM_CUDA, 3);
	register_once(&rig, gpu, 64, FI_HMEM_ROCR, 0);
	rig_close(&rig);
	return 0;
}

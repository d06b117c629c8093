/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "fabtests/common/rig.h"

#include <glob.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define BATCH 16

void (*rig_exit)(int status) __attribute__((noreturn)) = _exit;

void rig_fail(const char *file, int line, const char *what, long value)
{
	fflush(stdout);
	fprintf(stderr, "%s:%d: %s: %s\n", file, line, what,
		value ? fi_strerror((int)-value) : "does not hold");
	rig_exit(EXIT_FAILURE);
}

/* shm names its regions by pid, and fails on one that a killed process with our pid has left. */
static __attribute__((constructor)) void remove_stale_regions(void)
{
	static pid_t done_for;
	char pattern[64];
	glob_t found;

	if (__atomic_exchange_n(&done_for, getpid(), __ATOMIC_RELAXED) == getpid())
		return;
	snprintf(pattern, sizeof(pattern), "/dev/shm/%d:%u:*", getpid(), getuid());
	if (glob(pattern, 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		unlink(found.gl_pathv[i]);
	globfree(&found);
}

struct fi_info *rig_hints(const char *provider, uint64_t caps)
{
	struct fi_info *hints = fi_allocinfo();

	EXPECT(hints);
	hints->caps = caps;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->fabric_attr->prov_name = strdup(provider);
	return hints;
}

void rig_open(struct rig *rig, struct fi_info *hints)
{
	struct fi_av_attr av_attr = { .type = FI_AV_TABLE };

	/* This repeats the constructor, since a forked child has another pid. */
	remove_stale_regions();
	*rig = (struct rig){ .next_key = 1 };
	MUST(fi_getinfo(RIG_API, NULL, NULL, 0, hints, &rig->info));
	fi_freeinfo(hints);
	MUST(fi_fabric(rig->info->fabric_attr, &rig->fabric, NULL));
	MUST(fi_domain(rig->fabric, rig->info, &rig->domain, NULL));
	MUST(fi_av_open(rig->domain, &av_attr, &rig->av, NULL));
}

void rig_close(struct rig *rig)
{
	MUST(fi_close(&rig->av->fid));
	MUST(fi_close(&rig->domain->fid));
	MUST(fi_close(&rig->fabric->fid));
	fi_freeinfo(rig->info);
}

struct fid_mr *rig_register(struct rig *rig, void *buf, size_t len)
{
	uint64_t access = FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
	struct fid_mr *mr;

	MUST(fi_mr_reg(rig->domain, buf, len, access, 0, rig->next_key++, 0, &mr, NULL));
	return mr;
}

uint64_t rig_remote_address(const struct rig *rig, const void *buf)
{
	return rig->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)buf : 0;
}

void node_open(struct node *node, struct rig *rig, enum fi_cq_format format, uint64_t bind_flags)
{
	struct fi_cq_attr cq_attr = { .format = format };

	*node = (struct node){ 0 };
	MUST(fi_cq_open(rig->domain, &cq_attr, &node->cq, NULL));
	MUST(fi_endpoint(rig->domain, rig->info, &node->ep, NULL));
	MUST(fi_ep_bind(node->ep, &node->cq->fid, FI_TRANSMIT | FI_RECV | bind_flags));
	node_enable(node, rig);
}

void node_enable(struct node *node, struct rig *rig)
{
	char name[256] = "";
	size_t len = sizeof(name);

	MUST(fi_ep_bind(node->ep, &rig->av->fid, 0));
	MUST(fi_enable(node->ep));
	MUST(fi_getname(&node->ep->fid, name, &len));
	EXPECT(fi_av_insert(rig->av, name, 1, &node->addr, 0, NULL) == 1);
}

void node_close(struct node *node)
{
	MUST(fi_close(&node->ep->fid));
	MUST(fi_close(&node->cq->fid));
}

void node_poll(struct node *node)
{
	struct fi_cq_tagged_entry entries[BATCH];
	struct fi_cq_err_entry error = { 0 };
	ssize_t ret = fi_cq_read(node->cq, entries, BATCH);

	if (ret == -FI_EAVAIL && fi_cq_readerr(node->cq, &error, 0) > 0)
		rig_fail(__FILE__, __LINE__, "a completion", -error.err);
	if (ret != -FI_EAGAIN)
		node->completions += (size_t)MUST(ret);
}

void nodes_await(struct node *a, struct node *b, size_t total)
{
	while (a->completions + (a == b ? 0 : b->completions) < total) {
		node_poll(a);
		node_poll(b);
	}
}

uint64_t rig_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

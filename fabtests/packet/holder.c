/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * holder PROVIDER STEP...: an application that steers through the C API, and says how each step went.
 *
 *   "rule ..."     adds or changes rules
 *   qp:DEVICE      names a raw packet queue pair @qp
 *   tir:DEVICE     names a TIR @tir
 *   forget:NAME    takes the name back
 *   closefrom:N    closes descriptors from N on, and gives their numbers to the empty file "own"
 *   await:FILE     waits for the file
 */

#include <fcntl.h>
#include <infiniband/mlx5dv.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <fiscope/steer.h>

#include "fabtests/common/rig.h"

#define CREATE_TIR 0x900

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_qp *qp;
static struct mlx5dv_devx_obj *tir;

static void open_device(const char *name)
{
	struct mlx5dv_context_attr attr = { .flags = MLX5DV_CONTEXT_FLAGS_DEVX };
	struct ibv_device **list = ibv_get_device_list(NULL);

	for (size_t i = 0; !context && list[i]; i++)
		if (!strcmp(ibv_get_device_name(list[i]), name))
			context = mlx5dv_is_supported(list[i]) ?
					  mlx5dv_open_device(list[i], &attr) :
					  ibv_open_device(list[i]);
	ibv_free_device_list(list);
	EXPECT(context);
}

static void *make_qp(const char *device)
{
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RAW_PACKET };
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };

	open_device(device);
	pd = ibv_alloc_pd(context);
	init.send_cq = init.recv_cq = cq = ibv_create_cq(context, 1, NULL, NULL, 0);
	qp = ibv_create_qp(pd, &init);
	EXPECT(qp && !ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PORT));
	return qp;
}

static void *make_tir(const char *device)
{
	uint32_t in[4] = { htobe32(CREATE_TIR << 16) }, out[4];

	open_device(device);
	tir = mlx5dv_devx_obj_create(context, in, sizeof(in), out, sizeof(out));
	return tir;
}

/* The hooks open their files again meanwhile, so the numbers need not be consecutive. */
static int own[100];

static void take_descriptors(int first)
{
	closefrom(first);
	for (size_t i = 0; i < sizeof(own) / sizeof(*own); i++)
		own[i] = (int)MUST(open("own", O_RDWR | O_CREAT, 0600));
}

static void check_descriptors(void)
{
	for (size_t i = 0; i < sizeof(own) / sizeof(*own); i++)
		EXPECT(lseek(own[i], 0, SEEK_END) == 0);
}

static int take_step(const struct fiscope_steer_ops *steer, const char *step, char *why,
		     size_t size)
{
	const char *argument = step + strcspn(step, ":") + 1;
	void *object;

	if (!strncmp(step, "rule ", 5))
		return steer->add(step, why, size);
	if (!strncmp(step, "forget:", 7))
		return steer->name_object(argument, FISCOPE_STEER_QP, NULL, NULL);
	if (!strncmp(step, "closefrom:", 10)) {
		take_descriptors((int)strtol(argument, NULL, 10));
		return 0;
	}
	if (!strncmp(step, "await:", 6)) {
		while (access(argument, F_OK))
			usleep(20000);
		return 0;
	}
	if (!strncmp(step, "tir:", 4)) {
		object = make_tir(argument);
		return steer->name_object("tir", FISCOPE_STEER_TIR, object, context);
	}
	object = make_qp(argument);
	return steer->name_object("qp", FISCOPE_STEER_QP, object, context);
}

int main(int argc, char **argv)
{
	struct fiscope_steer_ops *steer;
	struct rig rig;

	EXPECT(argc > 1);
	rig_open(&rig, rig_hints(argv[1], FI_MSG));
	MUST(fi_open_ops(&rig.domain->fid, FISCOPE_STEER_OPS, 0, (void **)&steer, NULL));
	for (int i = 2; i < argc; i++) {
		char why[1024] = "";
		int error = take_step(steer, argv[i], why, sizeof(why));

		printf("%s%.*s\n",
		       !error ? "ok" :
		       *why   ? "" :
				fi_strerror(-error),
		       (int)strcspn(why, "\n"), why);
		fflush(stdout);
	}
	if (*own) {
		MUST(steer->clear());
		check_descriptors();
	}
	if (context) {
		MUST(steer->clear());
		EXPECT(!tir || !mlx5dv_devx_obj_destroy(tir));
		EXPECT(!qp || (!ibv_destroy_qp(qp) && !ibv_destroy_cq(cq) && !ibv_dealloc_pd(pd)));
		ibv_close_device(context);
	}
	rig_close(&rig);
	return 0;
}

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * sandbox COMMAND...: runs the command under a seccomp filter that kills it on any system call
 * that neither libfabric nor the start of a program or thread makes.
 */

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/base/base.h"

/* clang-format off */
static const unsigned int allowed[] = {
	/* The C library, to start and end a program or a thread. */
	SYS_execve, SYS_brk, SYS_set_tid_address, SYS_set_robust_list, SYS_rseq, SYS_prlimit64,
	SYS_pread64, SYS_clone, SYS_clone3, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_futex,
	SYS_gettid, SYS_exit, SYS_exit_group, SYS_restart_syscall,
	/* What the functions that libfabric 1.17 and 2.6 import come down to. */
	SYS_openat, SYS_close, SYS_read, SYS_write, SYS_lseek, SYS_fcntl, SYS_ioctl, SYS_fstat,
	SYS_newfstatat, SYS_statfs, SYS_ftruncate, SYS_fchmod, SYS_getdents64, SYS_getcwd,
	SYS_faccessat, SYS_faccessat2, SYS_mkdirat, SYS_linkat, SYS_unlinkat, SYS_readlinkat,
	SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_shmctl, SYS_pipe2,
	SYS_eventfd2, SYS_ppoll, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_socket,
	SYS_socketpair, SYS_bind, SYS_listen, SYS_accept, SYS_connect, SYS_shutdown, SYS_sendto,
	SYS_sendmsg, SYS_recvfrom, SYS_recvmsg, SYS_getsockname, SYS_getpeername, SYS_getsockopt,
	SYS_setsockopt, SYS_getpid, SYS_getppid, SYS_getuid, SYS_geteuid, SYS_uname, SYS_sysinfo,
	SYS_umask, SYS_getrandom, SYS_kill, SYS_tgkill, SYS_rt_sigaction, SYS_sched_yield,
	SYS_sched_getaffinity, SYS_sched_setaffinity, SYS_clock_gettime, SYS_clock_nanosleep,
	SYS_process_vm_readv, SYS_process_vm_writev, SYS_userfaultfd,
	/* libnuma, which Debian's libfabric loads. */
	SYS_get_mempolicy, SYS_set_mempolicy,
#ifdef __x86_64__
	SYS_arch_prctl, SYS_access, SYS_mkdir, SYS_link, SYS_unlink, SYS_readlink, SYS_poll,
	SYS_epoll_create, SYS_epoll_wait,
#endif
};
/* clang-format on */

int main(int argc UNUSED, char **argv)
{
	struct sock_filter code[2 * ARRAY_SIZE(allowed) + 2], *at = code;
	struct sock_fprog program = { ARRAY_SIZE(code), code };

	*at++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
					     offsetof(struct seccomp_data, nr));
	for (size_t i = 0; i < ARRAY_SIZE(allowed); i++) {
		*at++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, allowed[i], 0, 1);
		*at++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	}
	*at = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
	if (!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	    !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		execv(argv[1], argv + 1);
	perror("sandbox");
	return 1;
}

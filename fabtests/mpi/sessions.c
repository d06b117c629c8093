/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Uses MPI Sessions, and so has no MPI_COMM_WORLD. */

#include <mpi.h>

int main(void)
{
#ifdef MPI_SESSION_NULL
	MPI_Session session;
	MPI_Group group;
	MPI_Comm comm;
	int one = 1, sum = 0;

	MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
	MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
	MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
	MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
	MPI_Sendrecv_replace(&one, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, comm,
			     MPI_STATUS_IGNORE);
	MPI_Group_free(&group);
	MPI_Comm_free(&comm);
	return MPI_Session_finalize(&session) || sum != 2;
#else
	return 1;
#endif
}

! SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
! Each Fortran binding makes the same calls, and reduces from two lines.
#define CALLS(n) \
  do i = 1, n; \
    call MPI_Irecv(y, 4, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_SELF, request, error); \
    call MPI_Send(x, 4, MPI_DOUBLE_PRECISION, 0, 0, MPI_COMM_SELF, error); \
    call MPI_Wait(request, MPI_STATUS_IGNORE, error); \
    call MPI_Allreduce(x, y, 2, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error); \
  end do; \
  call MPI_Allreduce(x, y, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)

subroutine through_header()
  include 'mpif.h'
  double precision :: x(4) = 1, y(4)
  integer :: request, error, i
  CALLS(2)
end subroutine

#ifdef MODULES
subroutine through_module()
  use mpi
  double precision :: x(4) = 1, y(4)
  integer :: request, error, i
  CALLS(3)
end subroutine

program bindings
  use mpi_f08
  double precision :: x(4) = 1, y(4)
  type(MPI_Request) :: request
  integer :: error, i
  call MPI_Init()
  call through_header()
  call through_module()
  CALLS(4)
  call MPI_Finalize()
end program
#else
program bindings
  integer :: error
  call MPI_Init(error)
  call through_header()
  call MPI_Finalize(error)
end program
#endif

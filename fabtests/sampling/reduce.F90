! SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
! Rank 0 waits for rank 1 through the mpi module and then through mpi_f08, or with OLD through mpif.h.
module solver
contains
  subroutine work(rank)
    integer :: rank
    integer(8) :: start, now, rate

    call system_clock(start, rate)
    now = start
    do while (now - start < rank * rate / 100)
      call system_clock(now)
    end do
  end subroutine

  subroutine sum_up(rank)
#ifdef OLD
    include 'mpif.h'
#else
    use mpi
#endif
    integer :: rank, total, error

    call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error) ! mark: reduce
  end subroutine
end module

program reduce
  use solver
#ifdef OLD
  include 'mpif.h'
#else
  use mpi_f08
#endif
  integer :: rank, step, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  do step = 1, 12
    call work(rank)
    call sum_up(rank)
    call work(rank)
    call MPI_Barrier(MPI_COMM_WORLD, error) ! mark: barrier
  end do
  call MPI_Finalize(error)
end program

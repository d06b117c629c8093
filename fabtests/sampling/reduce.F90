! SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
! Rank 0 waits for rank 1 through the mpi module, and then through mpi_f08.
module solver
contains
  subroutine work(rank)
    use mpi
    integer :: rank
    double precision :: until

    until = MPI_Wtime() + 0.03d0 * rank
    do while (MPI_Wtime() < until)
    end do
  end subroutine

  subroutine sum_up(rank)
    use mpi
    integer :: rank, total, error

    call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error) ! mark: reduce
  end subroutine
end module

program reduce
  use mpi_f08
  use solver
  integer :: rank, step

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  do step = 1, 12
    call work(rank)
    call sum_up(rank)
    call work(rank)
    call MPI_Barrier(MPI_COMM_WORLD) ! mark: barrier
  end do
  call MPI_Finalize()
end program

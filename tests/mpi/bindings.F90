! The same calls through each of Fortran's three bindings: -DHEADER, -DMODULE or -DF08.
#ifdef F08
#define HANDLE(kind) type(kind)
#define STATUS(name) type(MPI_Status) :: name
#define SOURCE(name) name%MPI_SOURCE
#else
#define HANDLE(kind) integer
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define SOURCE(name) name(MPI_SOURCE)
#endif

program bindings
#if defined(F08)
  use mpi_f08
#elif defined(MODULE)
  use mpi
#endif
  implicit none
#ifdef HEADER
  include 'mpif.h'
#endif
  integer, parameter :: n = 1000
  integer :: rank, other, error, number, i
  double precision, asynchronous :: sent(2 * n), got(2 * n)
  HANDLE(MPI_Comm) :: comm
  HANDLE(MPI_Datatype) :: column
  HANDLE(MPI_Request) :: requests(2)
  HANDLE(MPI_Message) :: message
  STATUS(status)

  call MPI_Init(error)
  call MPI_Comm_dup(MPI_COMM_WORLD, comm, error)
  call MPI_Comm_rank(comm, rank, error)
  other = 1 - rank
  sent = [(rank * 10000 + i, i = 1, 2 * n)]
  got = 0

  call MPI_Type_vector(n, 1, 2, MPI_DOUBLE_PRECISION, column, error)
  call MPI_Type_commit(column, error)
  call MPI_Irecv(got, 1, column, MPI_ANY_SOURCE, 1, comm, requests(1), error)
  call MPI_Isend(sent, n, MPI_DOUBLE_PRECISION, other, 1, comm, requests(2), error)
  call MPI_Type_free(column, error)
  call MPI_Wait(requests(1), status, error)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  call MPI_Get_count(status, MPI_DOUBLE_PRECISION, number, error)
  if (SOURCE(status) /= other .or. number /= n .or. requests(2) /= MPI_REQUEST_NULL) error stop 1
  if (any(nint(got(1::2)) /= [(other * 10000 + i, i = 1, n)]) .or. any(nint(got(2::2)) /= 0)) error stop 2

  call MPI_Send(sent, 3, MPI_DOUBLE_PRECISION, other, 2, comm, error)
  call MPI_Mprobe(other, MPI_ANY_TAG, comm, message, status, error)
  call MPI_Mrecv(got, 3, MPI_DOUBLE_PRECISION, message, status, error)
  if (nint(got(3)) /= other * 10000 + 3) error stop 3

  call MPI_Allreduce(sent, got, n, MPI_DOUBLE_PRECISION, MPI_SUM, comm, error)
  call MPI_Bcast(sent, n, MPI_DOUBLE_PRECISION, 1, comm, error)
  if (nint(got(n)) /= 10000 + 2 * n .or. nint(sent(n)) /= 10000 + n) error stop 4

  call MPI_Barrier(comm, error)
  call MPI_Comm_free(comm, error)
  if (rank == 0) print '(a)', 'finished'
  flush(6)
  call MPI_Finalize(error)
end program bindings

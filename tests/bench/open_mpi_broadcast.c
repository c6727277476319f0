// What broadcast_member does, with MPI. Usage: open_mpi_broadcast BYTES ROUNDS

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { page = 4096, warm_up_rounds = 4 };

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int bytes = atoi(argv[1]);
    const int rounds = atoi(argv[2]);
    unsigned char* data = aligned_alloc(page, bytes);
    memset(data, rank == 0, bytes);

    double began = 0;
    for (int round = -warm_up_rounds; round < rounds; ++round) {
        if (round == 0) began = MPI_Wtime();
        if (rank == 0) data[1] = round;
        MPI_Bcast(data, bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
        if (rank != 0) {
            int sum = 0;
            for (int offset = 0; offset < bytes; offset += page) sum += data[offset];
            if (sum != bytes / page || data[1] != (unsigned char)round) MPI_Abort(MPI_COMM_WORLD, 1);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (rank == 0) printf("%f\n", (MPI_Wtime() - began) * 1e6 / rounds);
    free(data);
    return MPI_Finalize();
}

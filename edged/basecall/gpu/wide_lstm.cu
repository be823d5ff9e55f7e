// One LSTM layer whose weights are too many for one multiprocessor. WIDTH is a multiple of 64.
//
// A team of blocks holds the recurrent weights in its registers, 64 units in each block, and takes
// a few tiles of chunks through every step. The input's share of the gates is computed beforehand.
// The blocks pass the hidden state to each other through the output, which starts as all ones:
// that is a NaN which no arithmetic gives, so a value shows by itself whether it has arrived.

#include "cells.cuh"

constexpr int THREADS = 256;
constexpr int TEAM = WIDTH / 64;
constexpr int FETCHES = (VECTORS + 15) / 16;  // 16 threads fetch a chunk's hidden state
constexpr int MOST_TILES = 4;  // that a team takes in turn, so that it seldom waits
constexpr unsigned ABSENT = 0xffffffff;
// Seconds of asking. After that the NaN spreads to the scores, and the GPU is not left hanging.
constexpr int PATIENCE = 1 << 23;

#ifdef __CUDACC__
__device__ inline Vector load_afresh(const Vector* address) {
    Vector v;
    asm volatile("ld.volatile.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.pairs[0]), "=r"(v.pairs[1]), "=r"(v.pairs[2]), "=r"(v.pairs[3])
                 : "l"(address));
    return v;
}

__device__ inline float widen(unsigned short half) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
}
#endif

__device__ inline bool is_absent(const Vector* vectors) {
    unsigned greatest = 0;
#pragma unroll
    for (int i = 0; i < 4 * FETCHES; ++i) greatest = max(greatest, vectors[i / 4].pairs[i % 4]);
    return greatest == ABSENT;
}

// All blocks must run at once: launch whole teams, and no more blocks than multiprocessors.
extern "C" __global__ void __launch_bounds__(THREADS, 1) wide_lstm(
    const Vector* __restrict__ inputs,   // [chunks, steps, WIDTH / 2], each [gate, 2 units]
    Vector* hidden,                      // [chunks, steps, VECTORS]
    const Vector* __restrict__ weights,  // [warp, SLICES, gate, lane]
    const float* __restrict__ biases,    // [gate, unit]
    int chunks,
    int steps,
    int backwards
) {
    __shared__ Tile state;
    __shared__ struct alignas(16) { float of[4]; } all_cells[MOST_TILES][THREADS];
    __shared__ float bias[4][64];
    const int member = blockIdx.x % TEAM, team = blockIdx.x / TEAM, teams = gridDim.x / TEAM;
    const int warp = 8 * member + threadIdx.x / 32, row = threadIdx.x % 32 / 4;
    const int pair = 4 * warp + threadIdx.x % 4;

    Vector held[SLICES][4];
#pragma unroll
    for (int i = 0; i < 4 * SLICES; ++i)
        held[i / 4][i % 4] = weights[(warp * SLICES * 4 + i) * 32 + threadIdx.x % 32];
    bias[threadIdx.x / 64][threadIdx.x % 64] =
        biases[threadIdx.x / 64 * WIDTH + 64 * member + threadIdx.x % 64];

    // Rows past the end of the batch repeat its last chunk, and so write the same values again.
    const auto place = [&](int first_chunk, int row, int step) {
        return min(first_chunk + row, chunks - 1) * steps + (backwards ? steps - 1 - step : step);
    };
    const auto fetched = [](int i) { return min(16 * i + int(threadIdx.x % 16), VECTORS - 1); };
    const auto fetch = [&](Vector* earlier, int first_chunk, int step) {
        const long long at = place(first_chunk, threadIdx.x / 16, step - 1);
#pragma unroll
        for (int i = 0; i < FETCHES; ++i)
            earlier[i] = load_afresh(hidden + at * VECTORS + fetched(i));
    };
    int patience = PATIENCE;
    for (int first = team * CHUNKS; first < chunks; first += MOST_TILES * teams * CHUNKS) {
        const int count = min(MOST_TILES, (chunks - first - 1) / (teams * CHUNKS) + 1);
        Vector earlier[FETCHES] = {};
        for (int tile = 0; tile < count; ++tile) all_cells[tile][threadIdx.x] = {};

        for (int step = 0, tile = 0; step < steps;) {
            const int chunk = first + tile * teams * CHUNKS;
            const int places[2] = {place(chunk, row, step), place(chunk, row + 8, step)};
            const Vector input[2] = {
                inputs[places[0] * (WIDTH / 2LL) + pair], inputs[places[1] * (WIDTH / 2LL) + pair]
            };
            for (; patience && is_absent(earlier); --patience) fetch(earlier, chunk, step);
            patience = patience ? PATIENCE : 0;
#pragma unroll
            for (int i = 0; i < FETCHES; ++i) state[threadIdx.x / 16][fetched(i)] = earlier[i];
            __syncthreads();

            // What the next tile needs may be there already, and can travel during this one's work.
            float (&cells)[4] = all_cells[tile][threadIdx.x].of;
            if (++tile == count) tile = 0, ++step;
            if (step) fetch(earlier, first + tile * teams * CHUNKS, step);

            float gates[4][4];
#pragma unroll
            for (int i = 0; i < 16; ++i) gates[i / 4][i % 4] = bias[i / 4][2 * (pair % 32) + i % 2];
#pragma unroll
            for (int slice = 0; slice < SLICES; ++slice)
                accumulate(gates, state, slice, held[slice]);
#pragma unroll
            for (int i = 0; i < 16; ++i)
                gates[i / 4][i % 4] += widen(input[i % 4 / 2].pairs[i / 4] >> 16 * (i % 2));
#pragma unroll
            for (int half = 0; half < 2; ++half) {
                volatile Vector* target = hidden + places[half] * (long long)VECTORS;
                target[warp].pairs[pair % 4] = advance(gates, cells, half);
            }
            __syncthreads();
        }
    }
}

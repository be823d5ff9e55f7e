// A whole stack of narrow LSTM layers in one launch. WIDTH is a multiple of 8, up to 128.
//
// A block takes 16 chunks through every step of every layer, and keeps the layer's weights in its
// registers all the while. Only the hidden state passes between its warps.

#include "cells.cuh"

constexpr int PARTS = 2 * SLICES;  // of the input, then of the hidden state
// Above a width of 96 the registers hold only the recurrent weights, and the L1 cache the rest.
constexpr int FIRST_HELD = WIDTH > 96 ? SLICES : 0;

extern "C" __global__ void __launch_bounds__(4 * WIDTH, 1) lstm(
    Vector* features,                    // [chunks, steps, VECTORS]: each layer overwrites them
    const Vector* weights,               // [layers, warp, PARTS, gate, lane]
    const float* __restrict__ biases,    // [layers, gate, unit]
    int chunks,
    int steps,
    int layers
) {
    // [turn, input or hidden state]. With two turns, one barrier a step is enough.
    __shared__ Tile tiles[2][2];
    const int warp = threadIdx.x / 32, row = threadIdx.x % 32 / 4, column = threadIdx.x % 4;

    // Half of the threads also fetch the input, and the others store the output, a vector each.
    const bool fetches = threadIdx.x < CHUNKS * VECTORS;
    const int tile_row = threadIdx.x / VECTORS % CHUNKS, vector = threadIdx.x % VECTORS;
    const int chunk = blockIdx.x * CHUNKS + tile_row;
    const bool reads = fetches && chunk < chunks, writes = !fetches && chunk < chunks;

    for (int layer = 0; layer < layers; ++layer) {
        const Vector* own = weights + (layer * VECTORS + warp) * PARTS * 4 * 32 + threadIdx.x % 32;
        Vector held[PARTS][4];
        float bias[4][2];
#pragma unroll
        for (int gate = 0; gate < 4; ++gate) {
#pragma unroll
            for (int part = FIRST_HELD; part < PARTS; ++part)
                held[part][gate] = own[(4 * part + gate) * 32];
#pragma unroll
            for (int i = 0; i < 2; ++i)
                bias[gate][i] = biases[(4 * layer + gate) * WIDTH + 8 * warp + 2 * column + i];
        }

        // The first layer runs backwards in time, and then they alternate.
        const int stride = layer % 2 ? VECTORS : -VECTORS;
        Vector* now = features + ((long long)chunk * steps + (layer % 2 ? 0 : steps - 1)) * VECTORS;
        now += vector;
        Vector next = {};
        if (reads) next = *now;
        tiles[0][!fetches][tile_row][vector] = next;
        float cells[4] = {};
        __syncthreads();

        for (int step = 0; step < steps; ++step, now += stride) {
            const int turn = step % 2;
            if (reads && step + 1 < steps) next = now[stride];
            float gates[4][4];
#pragma unroll
            for (int i = 0; i < 16; ++i) gates[i / 4][i % 4] = bias[i / 4][i % 2];
#pragma unroll
            for (int part = 0; part < PARTS; ++part) {
                const Tile& tile = tiles[turn][part / SLICES];
                if (part < FIRST_HELD) accumulate(gates, tile, part, own + 4 * part * 32, 32);
                else accumulate(gates, tile, part % SLICES, held[part]);
            }
            tiles[!turn][1][row][warp].pairs[column] = advance(gates, cells, 0);
            tiles[!turn][1][row + 8][warp].pairs[column] = advance(gates, cells, 1);
            if (fetches) tiles[!turn][0][tile_row][vector] = next;
            __syncthreads();
            if (writes) *now = tiles[!turn][1][tile_row][vector];
        }
        __syncthreads();
    }
}

// What both LSTM kernels are made of. WIDTH is set by the compiler.
//
// A warp takes 16 chunks at once, and owns all four gates of 8 units. The tensor cores then leave
// each thread with whole cells: the units 2 * column and the next, of the chunks row and row + 8,
// where its lane is 4 * row + column.

constexpr int CHUNKS = 16;
constexpr int VECTORS = WIDTH / 8;                       // in one chunk's features at one step
constexpr int SLICES = (VECTORS + 3) / 4;                // four neighbouring threads share a slice
constexpr int ROW_VECTORS = 4 * SLICES | 4;              // neighbouring rows lie in other banks
constexpr int ENTRY = 0, OUT = 1, FORGET = 2, CELL = 3;  // ONNX's order of gates

struct alignas(16) Vector {
    unsigned pairs[4];  // 8 float16
};

using Tile = Vector[CHUNKS][ROW_VECTORS];

#ifdef __CUDACC__
// sums[16, 8] += a[16, 16] b[16, 8], each spread over the warp.
__device__ inline void multiply_add(
    float* sums, unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, unsigned b1
) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}

__device__ inline float quick_tanh(float x) {
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

__device__ inline unsigned narrow(float low, float high) {
    unsigned pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}
#endif

// Adds a slice of the tile times the weights, which lie 32 vectors apart if not in registers.
// The order of a dot product's terms is free, so both factors are read in whole vectors.
__device__ inline void accumulate(
    float (&gates)[4][4], const Tile& tile, int slice, const Vector* weights, int spacing = 1
) {
    const int row = threadIdx.x % 32 / 4, vector = 4 * slice + threadIdx.x % 4;
    const bool padding = VECTORS % 4 && vector >= VECTORS;
    const Vector upper = padding ? Vector{} : tile[row][vector];
    const Vector lower = padding ? Vector{} : tile[row + 8][vector];
#pragma unroll
    for (int gate = 0; gate < 4; ++gate) {
        const Vector weight = weights[gate * spacing];
#pragma unroll
        for (int i = 0; i < 4; i += 2)
            multiply_add(
                gates[gate], upper.pairs[i], lower.pairs[i], upper.pairs[i + 1], lower.pairs[i + 1],
                weight.pairs[i], weight.pairs[i + 1]
            );
    }
}

__device__ inline float sigmoid(float x) { return 0.5f * quick_tanh(0.5f * x) + 0.5f; }

// Steps the two cells of the upper (0) or lower (1) chunk, and returns their hidden state.
__device__ inline unsigned advance(const float (&gates)[4][4], float (&cells)[4], int half) {
    float hidden[2];
#pragma unroll
    for (int i = 2 * half; i < 2 * half + 2; ++i) {
        cells[i] = sigmoid(gates[FORGET][i]) * cells[i]
                 + sigmoid(gates[ENTRY][i]) * quick_tanh(gates[CELL][i]);
        hidden[i % 2] = sigmoid(gates[OUT][i]) * quick_tanh(cells[i]);
    }
    return narrow(hidden[0], hidden[1]);
}

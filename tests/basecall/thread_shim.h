// Runs a CUDA kernel's source on the CPU: a block is a thread, and its threads are fibres.
//
// A warp runs alone until it meets __syncthreads, and within it a thread runs alone until it must
// wait. That is as far apart as CUDA lets threads drift, so a missing barrier changes the result.

// C's headers, which compile several times faster than C++'s.
#define _GLIBCXX_INCLUDE_NEXT_C_HEADERS
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <ucontext.h>

#include <utility>

#define __device__
#define __global__
#define __launch_bounds__(...)
#define __shared__ static thread_local
#define __expf expf
#define __fdividef(a, b) ((a) / (b))

template <class Value> Value max(Value a, Value b) { return a < b ? b : a; }
template <class Value> Value min(Value a, Value b) { return a < b ? a : b; }

static thread_local struct { unsigned x; } threadIdx, blockIdx;
static struct { unsigned x; } gridDim, blockDim;

namespace shim {

enum Wait { UNSTARTED, FOR_WARP, FOR_BLOCK, DONE };

struct Fibre {
    jmp_buf place;  // swapcontext would make a system call at every switch
    Wait wait = UNSTARTED;
    int exchanges = 0;
    char stack[30'000];
};

static thread_local jmp_buf scheduler;
static thread_local Fibre* fibres;
static void (*body)();

static void pause(Wait wait) {
    fibres[threadIdx.x].wait = wait;
    if (!_setjmp(fibres[threadIdx.x].place)) _longjmp(scheduler, 1);
}

static void resume(Fibre& fibre) {
    if (_setjmp(scheduler)) return;
    if (fibre.wait != UNSTARTED) _longjmp(fibre.place, 1);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {.ss_sp = fibre.stack, .ss_size = sizeof fibre.stack};
    makecontext(&context, [] { body(), pause(DONE); }, 0);
    setcontext(&context);
}

// Returns false if the threads of a block do not all meet at the same barriers.
static bool run_block(unsigned threads) {
    do {
        for (unsigned first = 0; first < threads; first += 32) {
            do {
                for (threadIdx.x = first; threadIdx.x < min(first + 32, threads); ++threadIdx.x) {
                    resume(fibres[threadIdx.x]);
                    if (fibres[threadIdx.x].wait != fibres[first].wait) return false;
                }
            } while (fibres[first].wait == FOR_WARP);
            if (fibres[first].wait != fibres[0].wait) return false;
        }
    } while (fibres[0].wait != DONE);
    return true;
}

// What each lane of the warp has offered.
template <class Value>
const Value* exchange(const Value& offer) {
    static thread_local Value offers[2][32];
    Value* turn = offers[fibres[threadIdx.x].exchanges++ % 2];
    turn[threadIdx.x % 32] = offer;
    pause(FOR_WARP);
    return turn;
}

template <class... Arguments>
bool launch(void (*function)(Arguments...), unsigned blocks, unsigned threads, void** addresses) {
    static auto kernel = function;
    static void** values;
    values = addresses;
    body = [] {
        []<size_t... I>(std::index_sequence<I...>) {
            kernel(*static_cast<Arguments*>(values[I])...);
        }(std::index_sequence_for<Arguments...>{});
    };
    gridDim.x = blocks, blockDim.x = threads;
    const auto run = [](void* index) {
        blockIdx.x = size_t(index);
        fibres = new Fibre[blockDim.x];
        const bool sound = run_block(blockDim.x);
        delete[] fibres;
        return (void*)sound;
    };
    pthread_t running[blocks];
    for (size_t i = 0; i < blocks; ++i) pthread_create(&running[i], nullptr, run, (void*)i);
    bool all_sound = true;
    for (size_t i = 0; i < blocks; ++i) {
        void* sound;
        pthread_join(running[i], &sound);
        all_sound &= bool(sound);
    }
    return all_sound;
}

}  // namespace shim

inline void __syncthreads() { shim::pause(shim::FOR_BLOCK); }

inline float __shfl_xor_sync(unsigned, float value, int distance) {
    const float* values = shim::exchange(value);
    return values[threadIdx.x % 32 ^ distance];
}

// The single instructions that the kernels spell in PTX.

inline float widen(unsigned short half) { return __builtin_bit_cast(_Float16, half); }

inline unsigned narrow(float low, float high) {
    const _Float16 pair[2] = {_Float16(low), _Float16(high)};
    return __builtin_bit_cast(unsigned, pair);
}

template <class Value>
Value load_afresh(const Value* address) {
    if (threadIdx.x == 0) sched_yield();  // it is waiting for another block
    asm volatile("" ::: "memory");
    return *address;
}

inline float quick_tanh(float x) { return tanhf(x); }

// mma.m16n8k16: lane 4g + t holds a quarter of the terms of A's rows g and g + 8 and of B's
// column g, and gets the sums of those rows with columns 2t and 2t + 1.
inline void multiply_add(
    float* sums, unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, unsigned b1
) {
    struct Terms { float rows[2][4], column[4]; };
    const Terms* lanes = shim::exchange(Terms{
        {{widen(a0), widen(a0 >> 16), widen(a2), widen(a2 >> 16)},
         {widen(a1), widen(a1 >> 16), widen(a3), widen(a3 >> 16)}},
        {widen(b0), widen(b0 >> 16), widen(b1), widen(b1 >> 16)},
    });
    const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
    for (int i = 0; i < 4; ++i)
        for (int k = 0; k < 16; ++k)
            sums[i] += lanes[4 * g + k / 4].rows[i / 2][k % 4]
                     * lanes[4 * (2 * t + i % 2) + k / 4].column[k % 4];
}

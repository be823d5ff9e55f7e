// The CRF decoder of decode.py, with one block for each chunk. STATES is set by the compiler.
//
// The four states that end in the same k - 1 bases lead to the four that start with them. A thread
// owns the 16 transitions of one such group, which lie side by side in the scores. Its sources are
// the states r * GROUPS + group, and its targets the states 4 * group + base.

constexpr int GROUPS = STATES / 4;
constexpr int LANES = GROUPS < 32 ? GROUPS : 32;
constexpr int WARPS = GROUPS / LANES;
constexpr int AHEAD_STEPS = 4;   // a load takes as long as several steps
constexpr int TRACE_STEPS = 32;  // the choices that shared memory holds at once
constexpr int STAY = 4;
constexpr int MOVED = 1 << 15;
constexpr float STAY_ODDS = 7.389056f;
constexpr float SCORE_LIMIT = 30.0f;
constexpr float FLOOR = 1e-15f;

struct alignas(16) Scores {
    unsigned pairs[8];  // float16, indexed by 4 * base + r
};

struct alignas(16) Four {
    float of[4];
};

#ifdef __CUDACC__
// Spelt out, because a board may have the compiler without its headers.
__device__ inline float widen(unsigned short half) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
}
#endif

__device__ inline float to_odds(const Scores& scores, int index) {
    const float score = widen(scores.pairs[index / 2] >> 16 * (index % 2));
    return __expf(fminf(fmaxf(score, -SCORE_LIMIT), SCORE_LIMIT));
}

// An exponent of all ones carries into the sign bit.
__device__ inline unsigned not_finite(const Scores& scores) {
    unsigned carries = 0;
#pragma unroll
    for (int i = 0; i < 8; ++i) carries |= (scores.pairs[i] & 0x7c007c00u) + 0x04000400u;
    return carries & 0x80008000u;
}

// A sum over the block has two halves, with a barrier between them.
__device__ inline float start_sum(float value, float* by_warp) {
#pragma unroll
    for (int distance = LANES / 2; distance; distance /= 2)
        value += __shfl_xor_sync(0xffffffffu >> (32 - LANES), value, distance);
    if (WARPS > 1 && threadIdx.x % LANES == 0) by_warp[threadIdx.x / LANES] = value;
    return value;
}

__device__ inline float inverse_of_sum(float started, const float* by_warp) {
    float total = WARPS > 1 ? by_warp[0] : started;
#pragma unroll
    for (int warp = 1; warp < WARPS; ++warp) total += by_warp[warp];
    return __fdividef(1.0f, total);
}

// Row t of the table becomes proportional to the odds of all paths from each state after step t.
// Returns whether this thread met a score that is not finite.
__device__ inline bool backward(const Scores* scores, Four* table, int steps) {
    // Two of each, taken in turn, so that one barrier a step is enough.
    __shared__ Four exchange[2][GROUPS];
    __shared__ float totals[2][WARPS];
    const int group = threadIdx.x;
    Four sources = {{1, 1, 1, 1}}, targets = sources;
    unsigned broken = 0;
    Scores ahead[AHEAD_STEPS];
#pragma unroll
    for (int i = 0; i < AHEAD_STEPS; ++i) ahead[i] = scores[max(steps - 1 - i, 0) * GROUPS + group];

    for (int first = steps - 1; first >= 0; first -= AHEAD_STEPS) {
#pragma unroll
        for (int i = 0; i < AHEAD_STEPS; ++i) {
            const int t = first - i;
            if (t < 0) break;
            const Scores step = ahead[i];
            ahead[i] = scores[max(t - AHEAD_STEPS, 0) * GROUPS + group];
            broken |= not_finite(step);
            table[t * GROUPS + group] = targets;
            float total = 0;
#pragma unroll
            for (int r = 0; r < 4; ++r) {
                float odds = STAY_ODDS * sources.of[r];
#pragma unroll
                for (int base = 0; base < 4; ++base)
                    odds += targets.of[base] * to_odds(step, 4 * base + r);
                exchange[i % 2][r * GROUPS / 4 + group / 4].of[group % 4] = sources.of[r] = odds;
                total += odds;
            }
            total = start_sum(total, totals[i % 2]);
            __syncthreads();
            const float scale = inverse_of_sum(total, totals[i % 2]);
            targets = exchange[i % 2][group];
#pragma unroll
            for (int r = 0; r < 4; ++r) {
                sources.of[r] = sources.of[r] * scale + FLOOR;
                targets.of[r] = targets.of[r] * scale + FLOOR;
            }
        }
    }
    return broken;
}

// Records the best way into each state, four bits for each, and turns the table into posteriors.
// Thread 0 returns the best last state.
__device__ inline int forward(
    const Scores* scores, Four* table, unsigned short* choices, int steps
) {
    __shared__ Four all_odds[GROUPS], all_gains[GROUPS];
    __shared__ float totals[WARPS], evidences[WARPS];
    const int group = threadIdx.x;
    Four odds = {{1, 1, 1, 1}}, gains = {{0, 0, 0, 0}}, source_odds = odds, source_gains = gains;
    Scores ahead[AHEAD_STEPS];
    Four later_ahead[AHEAD_STEPS];
#pragma unroll
    for (int i = 0; i < AHEAD_STEPS; ++i) {
        ahead[i] = scores[min(i, steps - 1) * GROUPS + group];
        later_ahead[i] = table[min(i, steps - 1) * GROUPS + group];
    }

    for (int first = 0; first < steps; first += AHEAD_STEPS) {
#pragma unroll
        for (int i = 0; i < AHEAD_STEPS; ++i) {
            const int t = first + i;
            if (t >= steps) break;
            const Scores step = ahead[i];
            const Four later = later_ahead[i];
            ahead[i] = scores[min(t + AHEAD_STEPS, steps - 1) * GROUPS + group];
            later_ahead[i] = table[min(t + AHEAD_STEPS, steps - 1) * GROUPS + group];
            float arrivals[4][5], total = 0, evidence = 0;
#pragma unroll
            for (int base = 0; base < 4; ++base) {
                float arrived = arrivals[base][STAY] = STAY_ODDS * odds.of[base];
#pragma unroll
                for (int r = 0; r < 4; ++r)
                    arrived += arrivals[base][r] = source_odds.of[r] * to_odds(step, 4 * base + r);
                odds.of[base] = arrived;
                total += arrived;
                evidence += arrived * later.of[base];
            }
            total = start_sum(total, totals);
            evidence = start_sum(evidence, evidences);
            __syncthreads();
            const float scale = inverse_of_sum(total, totals);
            const float to_posterior = inverse_of_sum(evidence, evidences);
            Four posteriors;
            int chosen = 0;
#pragma unroll
            for (int base = 0; base < 4; ++base) {
                const float weight = later.of[base] * to_posterior;
                float best = gains.of[base] + weight * arrivals[base][STAY];
                int choice = STAY;
#pragma unroll
                for (int r = 0; r < 4; ++r) {
                    const float gain = source_gains.of[r] + weight * arrivals[base][r];
                    choice = gain > best ? r : choice;
                    best = fmaxf(gain, best);
                }
                gains.of[base] = best;
                chosen |= choice << 4 * base;
                posteriors.of[base] = weight * odds.of[base];
                odds.of[base] = odds.of[base] * scale + FLOOR;
            }
            table[t * GROUPS + group] = posteriors;
            choices[t * GROUPS + group] = chosen;
            all_odds[group] = odds;
            all_gains[group] = gains;
            __syncthreads();
#pragma unroll
            for (int r = 0; r < 4; ++r) {
                source_odds.of[r] = all_odds[r * GROUPS / 4 + group / 4].of[group % 4];
                source_gains.of[r] = all_gains[r * GROUPS / 4 + group / 4].of[group % 4];
            }
        }
    }
    int best = 0;
    if (group == 0)
        for (int s = 1; s < STATES; ++s)
            if (all_gains[s / 4].of[s % 4] > all_gains[best / 4].of[best % 4]) best = s;
    return best;
}

// Walks the path backwards. Each row of choices then starts with the step's state, and MOVED.
__device__ inline void trace(unsigned short* choices, int steps, int state) {
    // Each step of the walk waits for the one before, which would be slow in global memory.
    __shared__ unsigned short near[TRACE_STEPS][GROUPS];
    const int group = threadIdx.x;
    for (int last = steps - 1; last >= 0; last -= TRACE_STEPS) {
#pragma unroll
        for (int i = 0; i < TRACE_STEPS; ++i)
            near[i][group] = choices[max(last - i, 0) * GROUPS + group];
        __syncthreads();
        if (group == 0) {
            for (int i = 0; i < min(TRACE_STEPS, last + 1); ++i) {
                const int choice = near[i][state >> 2] >> 4 * (state & 3) & 15;
                choices[(last - i) * GROUPS] = state | (choice != STAY || i == last ? MOVED : 0);
                if (choice != STAY) state = choice * GROUPS + (state >> 2);
            }
        }
        __syncthreads();
    }
}

// Each row of posteriors then starts with the step's confidence.
__device__ inline void weigh(float* posteriors, const unsigned short* path, int steps) {
    for (int t = threadIdx.x; t < steps; t += GROUPS) {
        float* posterior = posteriors + t * STATES;
        const int state = path[t * GROUPS] % MOVED;
        // A path that is one base early or late spells the same sequence, so it counts as well.
        float mass = posterior[state];
#pragma unroll
        for (int base = 0; base < 4; ++base) {
            const int earlier = base * GROUPS + state / 4, later = 4 * (state % GROUPS) + base;
            const float early = posterior[earlier], late = posterior[later];
            mass += earlier != state ? early : 0.0f;
            mass += later != state && later % GROUPS != state / 4 ? late : 0.0f;
        }
        posterior[0] = powf(fminf(mass, 1.0f), 0.4f);
    }
    __syncthreads();
}

extern "C" __global__ void __launch_bounds__(GROUPS) decode(
    const Scores* __restrict__ all_scores,  // [chunks, most_steps, GROUPS]
    const int* chunk_steps,                 // [chunks]: the rest of each chunk is padding
    Four* __restrict__ tables,              // [chunks, most_steps, GROUPS], scratch
    unsigned short* all_choices,            // [chunks, most_steps, GROUPS], scratch
    unsigned char* calls,                   // [chunks, 2, most_steps]: letters, then qualities
    int* broken,                            // [chunks]: whether a score was not finite
    int most_steps,
    float quality_scale,
    float quality_bias
) {
    const int steps = chunk_steps[blockIdx.x];
    const long long first_step = (long long)blockIdx.x * most_steps;
    const Scores* scores = all_scores + first_step * GROUPS;
    Four* table = tables + first_step * GROUPS;
    unsigned short* path = all_choices + first_step * GROUPS;
    unsigned char *letters = calls + 2 * first_step, *qualities = letters + most_steps;
    if (threadIdx.x == 0) broken[blockIdx.x] = 0;
    if (steps == 0) return;

    if (backward(scores, table, steps)) broken[blockIdx.x] = 1;
    trace(path, steps, forward(scores, table, path, steps));
    float* confidences = reinterpret_cast<float*>(table);
    weigh(confidences, path, steps);

    for (int t = threadIdx.x; t < steps; t += GROUPS) {
        int letter = 0, quality = 0;
        if (path[t * GROUPS] & MOVED) {
            float doubt = 0;
            int end = t;
            do doubt += 1 - confidences[end * STATES];
            while (++end < steps && !(path[end * GROUPS] & MOVED));
            const float phred = -10 * log10f(fmaxf(doubt / (end - t), 1e-10f));
            quality = fminf(fmaxf(phred * quality_scale + quality_bias, 1.0f), 50.0f) + 33.5f;
            letter = "ACGT"[path[t * GROUPS] % 4];
        }
        letters[t] = letter;
        qualities[t] = quality;
    }
}

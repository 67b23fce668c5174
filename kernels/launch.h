/* What a kernel is asked to do and what it answers: plain data, read by host and device alike. */
#pragma once

#include "kernels/pattern.h"

#include <stdbool.h>
#include <stddef.h>

enum kernel {
    /* These pass once over `bytes` of memory. */
    KERNEL_FILL,   /* target = pattern */
    KERNEL_VERIFY, /* compares target with pattern, into `report` */
    KERNEL_INVERT, /* as VERIFY, then writes the pattern's complement */
    KERNEL_COPY,   /* target = a */
    KERNEL_ADD,    /* target = a + b, as floats */
    KERNEL_TRIAD,  /* target = a + TRIAD_SCALE * b */

    /* These add to report->sum. */
    KERNEL_CACHE_READ, /* every word of `a`, `repeats` times, past the L1 cache */
    KERNEL_CHASE,      /* follows the chain in `a` for `repeats` steps from cell report->sum */
    KERNEL_TICK,       /* 1, in each of `repeats` launches that are waited for one by one */

    KERNEL_TRANSFER, /* target = a, by a copy engine; either may be the host's or a peer's */

    /* Workloads: each block does the same work and writes a `struct receipt` to `target`. */
    KERNEL_FP32,
    KERNEL_FP64,
    KERNEL_INTEGER,
    KERNEL_SHARED,
    KERNEL_MMA,   /* tensor cores through mma.sync, on the operands in `a` */
    KERNEL_WGMMA, /* the same through wgmma, which only compute capability 9.0 has */
    KERNEL_SWEEP, /* the one that `sweep` names; unlike the others, no two repeats are alike */
};

enum sweep {
#define SWEEP(id, ...) SWEEP_##id,
#include "kernels/sweeps.def"
#undef SWEEP
    SWEEP_COUNT
};

/* The type of a workload's operands. */
enum format {
    FORMAT_TF32, /* stored as fp32 is */
    FORMAT_FP16,
    FORMAT_BF16,
    FORMAT_FP8, /* e4m3 */
    FORMAT_INT8,
    FORMAT_E5M2, /* only sweeps have this and the next */
    FORMAT_FP64,
};

enum {
    BLOCK_THREADS = 256, /* of a workload that is no sweep */
    WARP_THREADS = 32,
    WARPGROUP_THREADS = 128,
    GRAIN_BYTES = 16384, /* a memory kernel's `bytes` is a multiple of this */
    CHAINS = 8,          /* independent values that a thread of a scalar workload iterates */

    /* The operands are a tile's rows of A and then its columns of B, each this long. */
    OPERAND_BYTES = 128,
    MMA_ROWS = 32,
    MMA_COLUMNS = 32,
    WGMMA_ROWS = 64,
    WGMMA_COLUMNS = 128,

    /* Steps in one repeat of a workload. More tensor rounds would outgrow the integers that fp8's
     * accumulators hold exactly. */
    SCALAR_ROUNDS = 8192,
    TENSOR_ROUNDS = 128,
    SWEEP_STEPS = 32,

    SWEEP_THREADS_LIMIT = 1024,
    SCRATCH_BYTES_PER_BLOCK = 128 << 10, /* the least that a sweep needs */
};

/* How a workload is laid over one GPU. */
struct shape {
    int blocks; /* as many as can be resident at once */
    int rounds;
    int shared_bytes; /* of dynamic shared memory */
    int repeats;      /* that give a sweep all its operands */
};

/* Counting stops about here: on memory that is wrong throughout, it would take many seconds. */
enum { WRONG_WORDS_LIMIT = 100000 };

struct report {
    unsigned long long wrong_words;
    unsigned long long first_offset; /* of a wrong word; starts as all ones */
    unsigned long long sum;
    unsigned wrong_bits; /* of all wrong words together */
};

struct receipt {
    unsigned long long digest; /* the sum of digest_term over every value of every repeat */
    unsigned long long cycles, nanoseconds;
    unsigned sm;
};

struct launch {
    enum kernel kernel;
    int repeats;
    void *target;
    const void *a, *b;
    struct report *report;

    size_t bytes;
    size_t offset; /* of `target` in the pattern */
    struct pattern pattern;
    bool descending;
    bool beside; /* runs at the same time as the last launch before it that does not say so */

    struct shape shape;
    enum format format;
    uint32_t seed;

    enum sweep sweep;
    int repeat;    /* the backend's own: which one this is, where each needs a launch */
    void *scratch; /* `bytes` of it; holds the seed's random pattern for a sweep that reads data */
    unsigned long long texture; /* the backend's own */
};

PORTABLE bool launch_has_tile(const struct launch *launch)
{
    return launch->kernel == KERNEL_MMA || launch->kernel == KERNEL_WGMMA;
}

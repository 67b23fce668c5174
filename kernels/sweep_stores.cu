/* The sweeps of what holds and moves data: registers, shared and constant memory, the L1 and L2
 * caches, and the tensor memory accelerator (TMA). */
#include "kernels/sweep.cuh"

namespace
{

constexpr int THREADS = SWEEP_THREADS_LIMIT;
constexpr int GROUP = 8; /* steps whose cells are stored together, and then read together */

__constant__ cell constants[CONSTANT_BYTES / sizeof(cell)];
extern __shared__ cell staged[];

/* The values and the few registers that steer them take all that a block can have. A step can be
 * undone, so a wrong bit stays in the values until they are folded. */
SWEEP_KERNEL(SWEEP_REGISTERS) registers(launch work)
{
    constexpr int VALUES = 224;
    block_account account(work);
    each_repeat<FORMAT_INT8>(work, account, [&](sweeper &thread) {
        uint32_t values[VALUES] = {thread.next(0)}, increment = thread.next(0);
#pragma unroll
        for (int i = 1; i < VALUES; i++)
            values[i] = values[i - 1] * 0x2c1b3c6dU + increment;
#pragma unroll 1
        for (int step = 0; step < SWEEP_STEPS; step++) {
#pragma unroll
            for (int i = 0; i < VALUES; i++) {
                uint32_t value = observed(work, values[i], i, values[i], values[(i + 1) % VALUES]);
                values[i] = __funnelshift_l(value, value, 7) + values[(i + 1) % VALUES];
            }
        }
#pragma unroll
        for (int i = 0; i < VALUES; i++)
            thread.sum = fold_result(thread.sum, values[i]);
    });
    account.close(work);
}

/* Goes round all the shared memory that a block may have, which is at least two steps' worth. Each
 * cell is read by another thread than wrote it. */
SWEEP_KERNEL(SWEEP_SHARED) shared_memory(launch work)
{
    uint32_t cells = work.shape.shared_bytes / sizeof(cell);
    uint32_t written = threadIdx.x, read = THREADS - 1 - threadIdx.x;
    each_step<FORMAT_INT8>(work, [&](sweeper &thread) {
        staged[written] = {{thread.next(0), thread.next(0), thread.next(0), thread.next(0)}};
        __syncthreads();
        cell found = staged[read];
#pragma unroll
        for (int i = 0; i < 4; i++)
            thread.take(found.word[i], i, found.word[0], read);
        written += written + THREADS < cells ? THREADS : THREADS - cells;
        read += read + THREADS < cells ? THREADS : THREADS - cells;
    });
}

/* Counts the words of a cell that are those of the random pattern at that index. */
__device__ uint32_t count_right(const launch &work, cell found, uint32_t index)
{
    cell wanted = cell_random(work.seed, index);
    uint32_t right = 0;
#pragma unroll
    for (int i = 0; i < 4; i++)
        right += observed(work, found.word[i], i, wanted.word[0], index) == wanted.word[i];
    return right;
}

__device__ cell as_cell(uint4 value)
{
    return {{value.x, value.y, value.z, value.w}};
}

/* All SMs share this cache, so each block stores other data, round its own part of the scratch
 * memory, and reads it back past L1. */
SWEEP_KERNEL(SWEEP_L2) l2_cache(launch work)
{
    static_assert(GROUP * THREADS * sizeof(cell) == SCRATCH_BYTES_PER_BLOCK);
    uint32_t groups = work.repeats * SWEEP_STEPS / GROUP;
    uint32_t room = work.bytes / SCRATCH_BYTES_PER_BLOCK / gridDim.x;
    block_account account(work);
    for (uint32_t group = 0; group < groups; group++) {
        uint4 *cells = static_cast<uint4 *>(work.scratch) +
                       (blockIdx.x * room + group % room) * GROUP * THREADS;
        uint32_t first = (blockIdx.x * groups + group) * GROUP * THREADS;
#pragma unroll 1
        for (uint32_t i = threadIdx.x; i < GROUP * THREADS; i += THREADS) {
            cell value = cell_random(work.seed, first + i);
            __stcg(cells + i, {value.word[0], value.word[1], value.word[2], value.word[3]});
        }
        __syncthreads();
#pragma unroll 4
        for (int step = 0; step < GROUP; step++) {
            uint32_t i = step * THREADS + THREADS - 1 - threadIdx.x;
            account.digest += count_right(work, as_cell(__ldcg(cells + i)), first + i);
        }
        __syncthreads();
    }
    account.close(work);
}

/* A cell's first word is loaded to bring it into the cache, and then all of it by another thread.
 * What the first adds to the digest, the second takes away. */
SWEEP_KERNEL(SWEEP_L1) l1_cache(launch work)
{
    const uint4 *cells = static_cast<const uint4 *>(work.scratch);
    uint32_t mask = work.bytes / sizeof(cell) - 1;
    block_account account(work);
    for (uint32_t step = 0; step < work.repeats * SWEEP_STEPS; step += GROUP) {
        uint32_t first = (step * THREADS & mask) + threadIdx.x;
#pragma unroll
        for (int i = 0; i < GROUP; i++)
            account.digest += __ldca(&cells[first + i * THREADS].x);
#pragma unroll 4
        for (int i = 0; i < GROUP; i++) {
            uint32_t index = (first ^ (WARP_THREADS - 1)) + i * THREADS;
            cell found = as_cell(__ldca(cells + index));
            account.digest -= found.word[0];
            account.digest += count_right(work, found, index);
        }
        __syncthreads();
    }
    account.close(work);
}

/* Constant memory cannot change under a kernel, so each repeat is a launch, on the next stretch of
 * the pattern. Blocks start at different places, so that they do not all wait for the same miss. */
SWEEP_KERNEL(SWEEP_CONSTANT) constant_memory(launch work)
{
    constexpr uint32_t CELLS = CONSTANT_BYTES / sizeof(cell), STAGGER = 7 * WARP_THREADS;
    static_assert(threads_of<SWEEP_CONSTANT> * SWEEP_STEPS == CELLS);
    if (work.repeat == 0)
        block_account(work).close(work);
    uint32_t first = work.repeat * CELLS & (work.bytes / sizeof(cell) - 1), right = 0;
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < CELLS; i += threads_of<SWEEP_CONSTANT>) {
        uint32_t index = (i + blockIdx.x * STAGGER) % CELLS;
        right += count_right(work, constants[index], first + index);
    }
    block_account::amend(work, right, right != 4 * SWEEP_STEPS);
}

#if __CUDA_ARCH__ >= 900
__device__ uint32_t shared_address(const void *pointer)
{
    return __cvta_generic_to_shared(pointer);
}

/* Has the TMA copy one step's cells, and signal the barrier when they are there. */
__device__ void start_copy(cell *to, const cell *from, uint64_t *barrier)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%2], %3;"
                 "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1], %3, [%2];" ::"r"(shared_address(to)),
                 "l"(__cvta_generic_to_global(from)), "r"(shared_address(barrier)),
                 "n"(THREADS * sizeof(cell))
                 : "memory");
}

__device__ void await_copy(uint64_t *barrier, uint32_t parity)
{
    for (uint32_t done = 0; !done;)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
                     "selp.u32 %0, 1, 0, p; }"
                     : "=r"(done)
                     : "r"(shared_address(barrier)), "r"(parity)
                     : "memory");
}
#endif

/* Streams the pattern through a ring of stages in shared memory. */
SWEEP_KERNEL(SWEEP_TMA) bulk_copy([[maybe_unused]] launch work)
{
#if __CUDA_ARCH__ >= 900
    constexpr uint32_t STAGES = TMA_SHARED_BYTES / (THREADS * sizeof(cell));
    __shared__ uint64_t barriers[STAGES];
    const cell *cells = static_cast<const cell *>(work.scratch);
    uint32_t mask = work.bytes / sizeof(cell) - 1, steps = work.repeats * SWEEP_STEPS;
    for (uint32_t stage = 0; threadIdx.x == 0 && stage < STAGES; stage++) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async;" ::"r"(
                         shared_address(&barriers[stage]))
                     : "memory");
        start_copy(staged + stage * THREADS, cells + (stage * THREADS & mask), &barriers[stage]);
    }
    block_account account(work);
    for (uint32_t step = 0, stage = 0, parity = 0; step < steps; step++) {
        await_copy(&barriers[stage], parity);
        account.digest += count_right(work, staged[stage * THREADS + threadIdx.x],
                                      (step * THREADS & mask) + threadIdx.x);
        __syncthreads();
        if (threadIdx.x == 0 && step + STAGES < steps)
            start_copy(staged + stage * THREADS, cells + ((step + STAGES) * THREADS & mask),
                       &barriers[stage]);
        stage = stage + 1 < STAGES ? stage + 1 : 0;
        parity ^= stage == 0;
    }
    account.close(work);
#endif
}

} // namespace

const void *store_sweep_entry(enum sweep sweep)
{
    switch (sweep) {
        SWEEP_ENTRY(SWEEP_REGISTERS, registers);
        SWEEP_ENTRY(SWEEP_SHARED, shared_memory);
        SWEEP_ENTRY(SWEEP_L2, l2_cache);
        SWEEP_ENTRY(SWEEP_L1, l1_cache);
        SWEEP_ENTRY(SWEEP_CONSTANT, constant_memory);
        SWEEP_ENTRY(SWEEP_TMA, bulk_copy);
    default:
        return nullptr;
    }
}

const void *constants_symbol(void)
{
    return constants;
}

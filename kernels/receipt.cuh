/* How a workload's block accounts for itself: where it ran, how fast, and what it computed. */
#pragma once

#include "kernels/entries.h"

#include <type_traits>

/* Every result passes through here, with its operands and its place among their results. The build
 * that measures how well faults are found supplies a version that gets some of them wrong. */
#ifndef HAVE_OBSERVER
template <typename T>
static __device__ T observed(const launch &, T result, uint32_t, uint64_t, uint64_t = 0,
                             uint64_t = 0)
{
    return result;
}
#endif

template <typename T> static __device__ uint64_t bits_of(T value)
{
    typename std::conditional<sizeof value == 8, uint64_t, uint32_t>::type bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

struct block_account {
    unsigned long long digest = 0;

    /* Every thread of the block calls both of these. The block's receipt holds the start times
     * meanwhile, which leaves the registers to the work. */
    __device__ explicit block_account(const launch &work)
    {
        if (threadIdx.x == 0)
            *mine(work) = {0, static_cast<unsigned long long>(clock64()), nanoseconds(), sm()};
        __syncthreads();
    }

    __device__ void close(const launch &work)
    {
        deposit(work, digest);
        receipt *paper = mine(work);
        if (threadIdx.x == 0) {
            paper->cycles = clock64() - paper->cycles;
            paper->nanoseconds = nanoseconds() - paper->nanoseconds;
        }
    }

    /* Adds to a receipt that is closed, perhaps by another SM in an earlier launch. A thread that
     * knows its share to be wrong puts its own SM's number on it. */
    static __device__ void amend(const launch &work, unsigned long long share, bool wrong)
    {
        deposit(work, share);
        if (wrong)
            mine(work)->sm = sm();
    }

    __device__ void add(uint32_t position, uint32_t bits)
    {
        digest += digest_term(position, bits);
    }

    /* Adding zero makes -0 and +0 the same, as they are to the host's integers. */
    __device__ void add(uint32_t position, float value)
    {
        add(position, float_bits(value + 0.0F));
    }

  private:
    static __device__ receipt *mine(const launch &work)
    {
        return static_cast<receipt *>(work.target) + blockIdx.x;
    }

    static __device__ void deposit(const launch &work, unsigned long long share)
    {
        for (int distance = WARP_THREADS / 2; distance > 0; distance /= 2)
            share += __shfl_down_sync(~0U, share, distance);
        if (threadIdx.x % WARP_THREADS == 0)
            atomicAdd(&mine(work)->digest, share);
    }

    static __device__ unsigned sm()
    {
        unsigned id;
        asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
        return id;
    }

    static __device__ unsigned long long nanoseconds()
    {
        unsigned long long now;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        return now;
    }
};

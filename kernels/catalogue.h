/* What there is to know about the workloads without a GPU: their names, their sizes, and the
 * architectures that have them. */
#pragma once

#include "kernels/launch.h"

/* Who knows a sweep's right digest. */
enum judge {
    JUDGE_VOTED,   /* nobody: it is the one that most blocks return */
    JUDGE_SAMPLED, /* the host, but it has time for only one repeat; the rest is voted on */
    JUDGE_COUNTED, /* the host: it is the number of words that came back as they were stored */
};

struct sweep_row {
    const char *unit;
    int oldest; /* compute capability that has it */
    enum judge judge;
    int threads;  /* in a block */
    int results;  /* that a thread takes from the unit in a step, at least */
    int mebi;     /* each SM sees mebi * 2^20 operands */
    int passes;   /* in so many launches, each with a seed of its own */
    int data_kib; /* of the random pattern that it reads, where memory allows */
};

extern const struct sweep_row sweeps[SWEEP_COUNT];

/* The unit that a workload tests, as a message names it. */
const char *catalogue_unit(const struct launch *launch);

/* Whether a GPU of this compute capability has the workload, in code compiled for `architecture`.
 */
bool catalogue_has(const struct launch *launch, int capability, int architecture);

/* The repeats that give a sweep its operands. */
int catalogue_repeats(enum sweep sweep);

#include "kernels/catalogue.h"

const struct sweep_row sweeps[SWEEP_COUNT] = {
#define SWEEP(id, unit, oldest, judge, ...) {unit, oldest, JUDGE_##judge, __VA_ARGS__},
#include "kernels/sweeps.def"
#undef SWEEP
};

/* The sweep of the unit that a workload tests. */
static const struct sweep_row *row_of(const struct launch *launch)
{
    switch (launch->kernel) {
    case KERNEL_FP32:
        return &sweeps[SWEEP_FP32];
    case KERNEL_FP64:
        return &sweeps[SWEEP_FP64];
    case KERNEL_INTEGER:
        return &sweeps[SWEEP_INTEGER];
    case KERNEL_SHARED:
        return &sweeps[SWEEP_SHARED];
    case KERNEL_MMA:
        return &sweeps[SWEEP_MMA_TF32 + launch->format];
    case KERNEL_WGMMA:
        return &sweeps[SWEEP_WGMMA_TF32 + launch->format];
    default:
        return &sweeps[launch->sweep];
    }
}

const char *catalogue_unit(const struct launch *launch)
{
    return row_of(launch)->unit;
}

bool catalogue_has(const struct launch *launch, int capability, int architecture)
{
    const struct sweep_row *row = row_of(launch);
    return row >= &sweeps[SWEEP_WGMMA_TF32] ? capability == 90 : architecture >= row->oldest;
}

int catalogue_repeats(enum sweep sweep)
{
    const struct sweep_row *row = &sweeps[sweep];
    int each = row->threads * SWEEP_STEPS * row->results * row->passes;
    return ((row->mebi << 20) + each - 1) / each;
}

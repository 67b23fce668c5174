#include "kernels/launcher.h"

#include "kernels/catalogue.h"
#include "kernels/context.h"
#include "kernels/entries.h"

enum { SHARED_ROUNDS = 4 };

#ifndef HAVE_WGMMA
#define wgmma_entry(format) NULL
#define wgmma_sweep_entry(sweep) NULL
#endif

static const void *sweep_entry(enum sweep sweep)
{
    const void *const entries[] = {arithmetic_sweep_entry(sweep), exchange_sweep_entry(sweep),
                                   store_sweep_entry(sweep), mma_sweep_entry(sweep)};
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        if (entries[i])
            return entries[i];
    return wgmma_sweep_entry(sweep);
}

/* NULL for a kernel that this build lacks. */
static const void *entry_of(const struct launch *launch)
{
    if (launch->kernel <= KERNEL_TICK)
        return memory_entry(launch->kernel);
    if (launch->kernel <= KERNEL_SHARED)
        return scalar_entry(launch->kernel);
    if (launch->kernel == KERNEL_SWEEP)
        return sweep_entry(launch->sweep);
    return launch->kernel == KERNEL_MMA ? mma_entry(launch->format) : wgmma_entry(launch->format);
}

static bool is_sweep(const struct launch *launch, enum sweep sweep)
{
    return launch->kernel == KERNEL_SWEEP && launch->sweep == sweep;
}

static int threads_of(const struct launch *launch)
{
    if (launch->kernel == KERNEL_SWEEP)
        return sweeps[launch->sweep].threads;
    if (launch->kernel == KERNEL_VERIFY)
        return VERIFY_THREADS;
    if (launch->kernel <= KERNEL_INVERT || launch->kernel == KERNEL_CACHE_READ)
        return PATTERN_THREADS;
    if (launch->kernel <= KERNEL_TRIAD)
        return STREAM_THREADS;
    return launch->kernel <= KERNEL_TICK ? 1 : BLOCK_THREADS;
}

static struct shape shape_of(const struct context *context, const struct launch *launch)
{
    if (launch->kernel == KERNEL_SHARED)
        return (struct shape){.rounds = SHARED_ROUNDS, .shared_bytes = context->shared_limit_bytes};
    if (launch->kernel != KERNEL_SWEEP)
        return (struct shape){.rounds = launch_has_tile(launch) ? TENSOR_ROUNDS : SCALAR_ROUNDS};
    struct shape shape = {.rounds = SWEEP_STEPS, .repeats = catalogue_repeats(launch->sweep)};
    /* The small blocks of the constant sweep take it only to keep each other off an SM. */
    if (launch->sweep == SWEEP_SHARED || launch->sweep == SWEEP_CONSTANT)
        shape.shared_bytes = context->shared_limit_bytes;
    if (launch->sweep == SWEEP_TMA)
        shape.shared_bytes = TMA_SHARED_BYTES;
    return shape;
}

bool launcher_plan(struct context *context, struct launch *launch, struct failure *failure)
{
    const void *entry = entry_of(launch);
    struct shape *shape = &launch->shape;
    *shape = shape_of(context, launch);
    if (!entry || !catalogue_has(launch, context->capability, context->capability))
        return true;
    struct cudaFuncAttributes compiled;
    if (!context_enter(context, failure) || !CALL(cudaFuncGetAttributes, &compiled, entry))
        return false;
    bool needs_newer_toolkit = CUDART_VERSION < 12040 &&
                               (entry == mma_entry(FORMAT_FP8) || is_sweep(launch, SWEEP_MMA_FP8));
    if (needs_newer_toolkit || !catalogue_has(launch, context->capability, compiled.ptxVersion))
        return true;
    int per_sm;
    if ((shape->shared_bytes &&
         !CALL(cudaFuncSetAttribute, entry, cudaFuncAttributeMaxDynamicSharedMemorySize,
               shape->shared_bytes)) ||
        !CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor, &per_sm, entry, threads_of(launch),
              shape->shared_bytes))
        return false;
    shape->blocks = per_sm * context->sm_count;
    return true;
}

static unsigned blocks_of(const struct context *context, const struct launch *launch)
{
    size_t rows = launch->bytes / sizeof(struct cell) / threads_of(launch);
    if (launch->kernel <= KERNEL_INVERT)
        return rows / (launch->kernel == KERNEL_VERIFY ? VERIFY_CELLS : PATTERN_CELLS);
    if (launch->kernel <= KERNEL_TRIAD)
        return rows;
    if (launch->kernel == KERNEL_CACHE_READ)
        return context->sm_count * (context->threads_per_sm / PATTERN_THREADS);
    return launch->kernel <= KERNEL_TICK ? 1 : launch->shape.blocks;
}

/* The start of the scratch memory, as a square of colours that are filtered into floats. */
static bool create_texture(struct context *context, struct launch *launch, struct failure *failure)
{
    struct cudaResourceDesc square = {.resType = cudaResourceTypePitch2D,
                                      .res.pitch2D = {launch->scratch,
                                                      {8, 8, 8, 8, cudaChannelFormatKindUnsigned},
                                                      TEXTURE_SIDE,
                                                      TEXTURE_SIDE,
                                                      TEXTURE_SIDE * sizeof(uint32_t)}};
    struct cudaTextureDesc reading = {.addressMode = {cudaAddressModeClamp, cudaAddressModeClamp},
                                      .filterMode = cudaFilterModeLinear,
                                      .readMode = cudaReadModeNormalizedFloat};
    if (context->texture && !CALL(cudaDestroyTextureObject, context->texture))
        return false;
    context->texture = 0;
    if (!CALL(cudaCreateTextureObject, &context->texture, &square, &reading, NULL))
        return false;
    launch->texture = context->texture;
    return true;
}

static bool load_constants(const struct launch *launch, cudaStream_t stream,
                           struct failure *failure)
{
    size_t offset = (size_t)launch->repeat * CONSTANT_BYTES % launch->bytes;
    return CALL(cudaMemcpyToSymbolAsync, constants_symbol(), (char *)launch->scratch + offset,
                CONSTANT_BYTES, 0, cudaMemcpyDeviceToDevice, stream);
}

static bool enqueue(struct context *context, struct launch launch, cudaStream_t stream,
                    struct failure *failure)
{
    if (launch.kernel == KERNEL_TRANSFER)
        return CALL(cudaMemcpyAsync, launch.target, launch.a, launch.bytes, cudaMemcpyDefault,
                    stream);
    if (is_sweep(&launch, SWEEP_TEXTURE) && !create_texture(context, &launch, failure))
        return false;
    bool ticks = launch.kernel == KERNEL_TICK, constants = is_sweep(&launch, SWEEP_CONSTANT);
    dim3 grid = {blocks_of(context, &launch), 1, 1}, block = {threads_of(&launch), 1, 1};
    void *arguments[] = {&launch};
    for (; launch.repeat < (ticks || constants ? launch.repeats : 1); launch.repeat++)
        if ((constants && !load_constants(&launch, stream, failure)) ||
            !CALL(cudaLaunchKernel, entry_of(&launch), grid, block, arguments,
                  launch.shape.shared_bytes, stream) ||
            (ticks && !CALL(cudaStreamSynchronize, stream)))
            return false;
    return true;
}

/* Queues one step: `count` launches, all but the first on the side stream. */
static bool enqueue_step(struct context *context, const struct launch *launches, int count,
                         cudaEvent_t start, struct failure *failure)
{
    if (!enqueue(context, launches[0], context->main, failure))
        return false;
    if (count == 1)
        return true;
    if (!CALL(cudaStreamWaitEvent, context->side, start, 0))
        return false;
    for (int i = 1; i < count; i++)
        if (!enqueue(context, launches[i], context->side, failure))
            return false;
    return CALL(cudaEventRecord, context->side_done, context->side) &&
           CALL(cudaStreamWaitEvent, context->main, context->side_done, 0);
}

bool launcher_execute(struct context *context, const struct launch *launches, int count,
                      double *seconds, struct failure *failure)
{
    cudaEvent_t *marks = context->marks;
    if (!context_enter(context, failure) || !CALL(cudaEventRecord, marks[0], context->main))
        return false;
    int steps = 0;
    for (int first = 0, end = 1; first < count; first = end++, steps++) {
        while (end < count && launches[end].beside)
            end++;
        if (!enqueue_step(context, launches + first, end - first, marks[steps], failure) ||
            !CALL(cudaEventRecord, marks[steps + 1], context->main))
            return false;
    }
    if (!CALL(cudaEventRecord, context->all_done, context->main) ||
        !CALL(cudaEventSynchronize, context->all_done))
        return false;
    for (int step = 0; seconds && step < steps; step++) {
        float milliseconds;
        if (!CALL(cudaEventElapsedTime, &milliseconds, marks[step], marks[step + 1]))
            return false;
        seconds[step] = milliseconds / 1e3;
    }
    return true;
}

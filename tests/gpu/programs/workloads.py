"""PyTorch jobs whose faults are known.

With no argument it imports torch once, and then for each line "NAME SECONDS" on stdin forks a job,
which prints its pid, waits for another line, runs, and prints what it counted as JSON.
Its wait status follows. `workloads.py spin` only runs a short kernel, for a profiler to look at."""

import ctypes
import json
import os
import statistics
import sys
import time

from libcuda import allocate, call, get, open_context

GIB = 1 << 30

# `spin` polls a flag that nobody sets, as a collective that waits for a dead rank does, for a
# bounded time. `stamp` stores each SM's count of cycles.
KERNELS = b"""
.version 7.0
.target sm_70
.address_size 64
.visible .entry spin(.param .u64 flag, .param .u64 nanoseconds) {
    .reg .pred %go; .reg .b32 %value; .reg .b64 %flag, %end, %now;
    ld.param.u64 %flag, [flag];
    ld.param.u64 %end, [nanoseconds];
    mov.u64 %now, %globaltimer;
    add.u64 %end, %end, %now;
again:
    ld.volatile.global.u32 %value, [%flag];
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %go, %now, %end;
    setp.eq.and.u32 %go, %value, 0, %go;
    @%go bra again;
    ret;
}
.visible .entry stamp(.param .u64 counts) {
    .reg .b32 %sm; .reg .b64 %at, %cycles;
    ld.param.u64 %at, [counts];
    mov.u32 %sm, %smid;
    mad.wide.u32 %at, %sm, 8, %at;
    mov.u64 %cycles, %clock64;
    st.global.u64 [%at], %cycles;
    ret;
}
"""


def load(name):
    """Gives launch(blocks, threads, *arguments) for that kernel, whose arguments have 64 bits."""
    open_context()
    module = get(ctypes.c_void_p, "cuModuleLoadData", KERNELS)
    kernel = get(ctypes.c_void_p, "cuModuleGetFunction", module, name)

    def launch(blocks, threads, *arguments):
        values = [ctypes.c_uint64(each) for each in arguments]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        call("cuLaunchKernel", kernel, blocks, 1, 1, threads, 1, 1, 0, None, pointers, None)

    return launch


def spin(*launches, pause_s=0):
    """Runs the kernel for each (blocks, threads, seconds) in turn."""
    launch, flag = load(b"spin"), allocate(4)
    call("cuMemsetD32_v2", flag, 0, ctypes.c_size_t(1))
    time.sleep(pause_s)
    for blocks, threads, seconds in launches:
        launch(blocks, threads, flag.value, int(seconds * 1e9))
    call("cuCtxSynchronize")


def repeat(step, seconds, batch=1):
    """Returns how often the step ran."""
    step()
    torch.cuda.synchronize()
    count, end = 0, time.monotonic() + seconds
    while time.monotonic() < end:
        for _ in range(batch):
            step()
        torch.cuda.synchronize()
        count += batch
    return count


def matrix(size, dtype):
    return torch.randn(size, size, device="cuda", dtype=dtype)


def good(seconds):
    """The SMs count their own cycles, to hold against the clock that the driver reports."""
    a, stamp, reported_mhz = matrix(8192, torch.bfloat16), load(b"stamp"), []
    counts = torch.zeros(2, 1024, dtype=torch.int64, device="cuda")

    def step():
        for _ in range(20):
            a @ a
        reported_mhz.append(torch.cuda.clock_rate())

    def mark(row):
        stamp(4096, 1024, row.data_ptr())
        torch.cuda.synchronize()
        return time.monotonic()

    a @ a
    began = mark(counts[0])
    operations = (repeat(step, seconds) + 1) * 20 * 2 * 8192 ** 3
    taken_s = mark(counts[1]) - began
    cycles = [after - before for before, after in zip(*counts.tolist()) if before and after]
    return {"operations": operations, "clock_mhz": statistics.mean(cycles) / taken_s / 1e6,
            "reported_mhz": statistics.mean(reported_mhz),
            "sm_count": torch.cuda.get_device_properties(0).multi_processor_count}


def idle(seconds):
    """The peak comes before the long pause, which the driver's wiping of it could cut in two."""
    held = torch.ones(GIB, device="cuda", dtype=torch.uint8)
    time.sleep(1)
    peak = torch.empty(10 * GIB, device="cuda", dtype=torch.uint8)
    time.sleep(0.5)
    del peak
    torch.cuda.empty_cache()
    time.sleep(seconds)
    return {"peak_bytes": held.numel() + 10 * GIB}


def stalled(seconds):
    a = matrix(4096, torch.bfloat16)
    a @ a
    spin((1, 1, seconds / 2), (24, 512, seconds / 2))


def starved(seconds):
    a = matrix(8192, torch.bfloat16)
    batch = torch.zeros(8192, 8192, dtype=torch.bfloat16).pin_memory()

    def step():
        time.sleep(0.06)
        batch.to("cuda")
        for _ in range(8):
            a @ a

    repeat(step, seconds)


def underfilled(seconds):
    a = matrix(64, torch.float32)
    repeat(lambda: torch.tanh(a @ a), seconds, batch=200)


def fp32(seconds):
    a = matrix(8192, torch.float32)
    repeat(lambda: a @ a, seconds, batch=4)


def memory_bound(seconds):
    a, b = torch.ones(GIB, device="cuda"), torch.ones(GIB, device="cuda")
    repeat(lambda: a.add_(b), seconds, batch=20)


def transformer(seconds, seconds_a_sample=0.0):
    words, width, length = 8192, 1024, 512

    class Text(torch.utils.data.IterableDataset):
        def __iter__(self):
            while True:
                time.sleep(seconds_a_sample)
                yield torch.randint(words, (length + 1,))

    batches = iter(torch.utils.data.DataLoader(Text(), batch_size=32, pin_memory=True))
    with torch.device("cuda"):
        layer = torch.nn.TransformerEncoderLayer(width, 16, 4 * width, batch_first=True)
        model = torch.nn.Sequential(torch.nn.Embedding(words, width),
                                    torch.nn.TransformerEncoder(layer, 8),
                                    torch.nn.Linear(width, words))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)

    def step():
        text = next(batches).to("cuda", non_blocking=True)
        with torch.autocast("cuda", dtype=torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(text[:, :-1]).flatten(0, 1),
                                                     text[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    repeat(step, seconds)


def slow_loader(seconds):
    transformer(seconds, seconds_a_sample=0.003)


def serve():
    while words := sys.stdin.readline().split():
        if os.fork() == 0:
            print(os.getpid(), flush=True)
            sys.stdin.readline()
            print(json.dumps(globals()[words[0]](float(words[1])) or {}), flush=True)
            os._exit(0)
        print(os.wait()[1], flush=True)


if sys.argv[1:] == ["spin"]:
    spin((1, 32, 0.01), pause_s=1.5)
else:
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # CUDA must not start before the fork
    import torch
    import torch._dynamo  # an optimizer would import it in each job

    serve()

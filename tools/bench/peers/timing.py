"""The ways to time a peer. Each has the machine to itself."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import torch

from peers.job import Job

Call = Callable[[], object]

# CUDA graphs are recorded on the second call and replayed from the third.
WARM_UP_CALLS = 3
LEAST_SAMPLES = 5
# As in `gauntlet bench --back-to-back`.
CALLS_PER_BATCH = 20


def wall_clock_ms(job: Job, call: Call) -> float:
    start = time.perf_counter()
    call()
    job.synchronize()
    return (time.perf_counter() - start) * 1e3


def event_ms(call: Call) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    call()
    end.record()
    torch.cuda.synchronize()
    return start.elapsed_time(end)


def median_ms(job: Job, sample: Callable[[], float]) -> float:
    for _ in range(WARM_UP_CALLS):
        sample()
    with job.alone():
        sample()
        samples: list[float] = []
        end = time.perf_counter() + job.seconds
        while len(samples) < LEAST_SAMPLES or time.perf_counter() < end:
            samples.append(sample())
    return statistics.median(samples)


def call_ms(job: Job, call: Call) -> float:
    return event_ms(call) if job.device == "cuda" else wall_clock_ms(job, call)


def latency_ms(job: Job, call: Call) -> float:
    return median_ms(job, partial(call_ms, job, call))


def latency_of_few_ms(job: Job, call: Call, most_calls: int) -> float:
    """For a call that cannot be repeated at will, such as one that fills a cache."""
    for _ in range(WARM_UP_CALLS):
        call()
    with job.alone():
        return statistics.median(call_ms(job, call) for _ in range(most_calls - WARM_UP_CALLS))


def back_to_back_ms(job: Job, call: Call) -> float:
    """Replays of a CUDA graph with no wait between them, for calls of microseconds."""
    replay = call
    if job.device == "cuda":
        call()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            call()
        replay = graph.replay

    def batch() -> None:
        for _ in range(CALLS_PER_BATCH):
            replay()

    return median_ms(job, partial(wall_clock_ms, job, batch)) / CALLS_PER_BATCH

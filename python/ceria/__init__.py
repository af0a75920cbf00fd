"""Runs OpenCL and CUDA kernels and Python functions as tasks, with the result of running them one at a time."""

from ._buffer import Buffer
from ._command import Command
from ._errors import (
    ArgumentError,
    BuildError,
    Cancelled,
    DeviceError,
    Error,
    NoWorker,
    OutOfMemory,
    Skipped,
    TaskFailure,
    Timeout,
    UsageError,
)
from ._group import TaskGroup
from ._manager import TaskManager
from ._native import Argument, Task, commute, in_, inout, local, overwrite, pitched, reduce, scratch, trace_event
from ._recording import Recording
from ._reports import Counters, DeviceInfo, Stats, WorkerStats
from ._where import ANY, CPU_ANY, GPU_ANY, HOST, IO_ANY, Where, cpu, gpu

__all__ = [
    "ANY",
    "CPU_ANY",
    "GPU_ANY",
    "HOST",
    "IO_ANY",
    "Argument",
    "ArgumentError",
    "Buffer",
    "BuildError",
    "Cancelled",
    "Command",
    "Counters",
    "DeviceError",
    "DeviceInfo",
    "Error",
    "NoWorker",
    "OutOfMemory",
    "Recording",
    "Skipped",
    "Stats",
    "Task",
    "TaskFailure",
    "TaskGroup",
    "TaskManager",
    "Timeout",
    "UsageError",
    "Where",
    "WorkerStats",
    "commute",
    "cpu",
    "gpu",
    "in_",
    "inout",
    "local",
    "overwrite",
    "pitched",
    "reduce",
    "scratch",
    "trace_event",
]

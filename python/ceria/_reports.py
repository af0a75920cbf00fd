"""What a manager says of its devices and its work."""

from dataclasses import dataclass
from typing import Literal

from ._where import Where


@dataclass(frozen=True)
class DeviceInfo:
    """As `ceria::DeviceInfo`."""

    name: str
    platform: str
    kind: Literal["gpu", "cpu", "other"]
    memory: int
    backend: str
    host_memory: int


@dataclass(frozen=True)
class Counters:
    """Totals since the manager was made, as in `ceria::Counters`."""

    tasks: int
    lists: int
    launches: int
    copies: int
    bytes_uploaded: int
    bytes_downloaded: int
    bytes_copied: int
    programs_built: int
    cache_hits: int
    evictions: int


@dataclass(frozen=True)
class WorkerStats(Counters):
    """One worker's share of the totals, and a device's present load, as in `ceria::WorkerStats`."""

    where: Where
    name: str
    in_flight: int
    memory_in_use: int
    memory_held: int


@dataclass(frozen=True)
class Stats(Counters):
    """The manager's totals, and each worker's."""

    failures: int
    unfinished: int
    workers: list[WorkerStats]

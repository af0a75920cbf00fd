"""A link with a delay, for a kernel that has no netem."""

import fcntl
import os
import select
import struct
import threading
import time
import unittest
from collections import deque
from contextlib import suppress

# From <linux/if_tun.h>.
TUNSETIFF = 0x400454CA
IFF_TAP = 0x0002
IFF_NO_PI = 0x1000


def open_tap(name: str) -> int:
    """Makes a network device, which lasts as long as the descriptor."""
    try:
        tap = os.open("/dev/net/tun", os.O_RDWR)
    except OSError as error:
        raise unittest.SkipTest(f"there is no netem, and no tap device either: {error}") from error
    fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TAP | IFF_NO_PI))
    return tap


def deliver(tap: int, frame: bytes) -> None:
    with suppress(OSError):  # A device that is down loses its frames.
        os.write(tap, frame)


class Relay:
    """Joins two new devices. The Ethernet frames that go from `near` to `far` take `delay` seconds."""

    def __init__(self, near: str, far: str, delay: float) -> None:
        self._near = open_tap(near)
        self._far = open_tap(far)
        self._delay = delay
        self._stop = os.eventfd(0)
        self._thread = threading.Thread(target=self._run)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *error: object) -> None:
        os.eventfd_write(self._stop, 1)
        self._thread.join()
        for descriptor in [self._near, self._far, self._stop]:
            os.close(descriptor)

    def _run(self) -> None:
        held: deque[tuple[float, bytes]] = deque()
        while True:
            patience = max(held[0][0] - time.monotonic(), 0) if held else None
            ready, _, _ = select.select([self._near, self._far, self._stop], [], [], patience)
            if self._stop in ready:
                return
            if self._near in ready:
                held.append((time.monotonic() + self._delay, os.read(self._near, 65536)))
            if self._far in ready:
                deliver(self._near, os.read(self._far, 65536))
            while held and held[0][0] <= time.monotonic():
                deliver(self._far, held.popleft()[1])

"""Three hosts on one bridge, each a network namespace that is named after its address.

It all lies within namespaces of the test's own. So the machine's network is never touched, and the hosts, their
processes and their files end with the test, even if that is killed.
"""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from relay import Relay

HOSTS = ["192.0.2.1", "192.0.2.2", "192.0.2.3"]
LAUNCHER = "192.0.2.254"
AGENT = Path(__file__).resolve().with_name("host_shell")
SKIPPED = 77

os.environ["PATH"] += ":/usr/sbin:/sbin"


def skip(reason: str) -> None:
    print(f"skipped: {reason}")
    sys.exit(SKIPPED)


def enter_own_namespaces() -> None:
    """Starts the script again as the first process of new namespaces, or skips it where they cannot be made."""
    if os.environ.pop("HAS_OWN_NAMESPACES", None):
        subprocess.run(["mount", "-t", "tmpfs", "none", "/run"], check=True)  # `ip netns` keeps its names there.
        os.environ["TMPDIR"] = "/run"
        return
    if not shutil.which("ip") or not shutil.which("unshare"):
        skip("it needs ip, from iproute2, and unshare")
    unshare = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    unshare += ["--map-root-user"] if os.geteuid() != 0 else []
    probe = (
        "mount -t tmpfs none /run && ip netns add probe && ip link add name hub type bridge && "
        "ip link add name port type veth peer name eth0 netns probe && ip netns exec probe unshare --uts hostname probe"
    )
    result = subprocess.run([*unshare, "sh", "-c", probe], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        skip(f"network namespaces cannot be made here: {result.stderr.strip()}")
    os.execvpe("unshare", [*unshare, sys.executable, *sys.argv], {**os.environ, "HAS_OWN_NAMESPACES": "1"})


def ip(command: str) -> str:
    return subprocess.run(["ip", *command.split()], stdout=subprocess.PIPE, text=True, check=True).stdout


def port_of(host: str) -> str:
    """The bridge's end of the host's link."""
    return f"port{HOSTS.index(host)}"


def processes_on(host: str) -> list[int]:
    return [int(number) for number in ip(f"netns pids {host}").split()]


def name_of(process: int) -> str:
    """Empty if it has ended."""
    with suppress(OSError):
        return Path(f"/proc/{process}/comm").read_text().strip()
    return ""


def bytes_received_by(host: str) -> int:
    return int(ip(f"netns exec {host} cat /sys/class/net/eth0/statistics/rx_bytes"))


def cut_off(host: str) -> None:
    """Its link stays up, and carries nothing. So no socket gets an error, as when a switch fails."""
    ip(f"link set {port_of(host)} nomaster")


def part(*pair: str) -> None:
    """The same between these hosts only. Each still reaches the others, and the launcher."""
    for host in pair:
        ip(f"link set {port_of(host)} type bridge_slave isolated on")


def remove(host: str) -> None:
    for process in processes_on(host):
        with suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)
    ip(f"netns delete {host}")


def add_link(host: str, delay: float, cleanup: ExitStack) -> None:
    """Gives the host an eth0, whose frames from the bridge arrive `delay` seconds late."""
    port = port_of(host)
    ip(f"link add name {port} type veth peer name eth0 netns {host}")
    netem = ["tc", "qdisc", "add", "dev", port, "root", "netem", "delay", f"{delay * 1000}ms"]
    if delay == 0 or subprocess.run(netem, capture_output=True, check=False).returncode == 0:
        cleanup.callback(ip, f"link delete {port}")
        return
    ip(f"link delete {port}")
    cleanup.enter_context(Relay(port, "eth0", delay))
    ip(f"link set eth0 netns {host}")


@contextmanager
def network(delay: float = 0) -> Iterator[None]:
    """Makes the hosts. The caller has the address `LAUNCHER` on their bridge."""
    with ExitStack() as cleanup:
        ip("link add name hub type bridge")
        cleanup.callback(ip, "link delete hub")
        ip(f"address add {LAUNCHER}/24 dev hub")
        ip("link set hub up")
        ip("link set lo up")
        for host in HOSTS:
            ip(f"netns add {host}")
            cleanup.callback(remove, host)
            add_link(host, delay, cleanup)
            ip(f"link set {port_of(host)} master hub up")
            ip(f"-netns {host} address add {host}/24 dev eth0")
            ip(f"-netns {host} link set eth0 up")
            ip(f"-netns {host} link set lo up")
        yield

"""`python -m testbed.isolate ADDRESS... -- COMMAND...` runs a command in new Linux namespaces.

The command is root in a user namespace, and has a network of its own that holds only loopback and
those IPv4 addresses.
"""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from collections.abc import Sequence
from pathlib import Path

CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
SIOCSIFADDR = 0x8916
IFF_UP = 1


def _unshare(flags: int) -> None:
    user, group = os.getuid(), os.getgid()
    if ctypes.CDLL(None, use_errno=True).unshare(flags) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {user} 1")
    Path("/proc/self/gid_map").write_text(f"0 {group} 1")


def _add_addresses(addresses: Sequence[str]) -> None:
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        for index, address in enumerate(addresses):
            alias, packed = f"lo:{index}".encode(), socket.inet_aton(address)
            fcntl.ioctl(
                handle, SIOCSIFADDR, struct.pack("16sH2x4s16x", alias, socket.AF_INET, packed)
            )


def main() -> None:
    """Enter the namespaces and become the command."""
    divider = sys.argv.index("--")
    addresses, command = sys.argv[1:divider], sys.argv[divider + 1 :]
    try:
        _unshare(CLONE_NEWUSER | CLONE_NEWNET)
    except OSError as error:
        sys.exit(f"this host allows no user namespace: {error}")
    _add_addresses(addresses)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()

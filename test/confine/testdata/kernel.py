"""Runs a command as on a kernel that lacks something: kernel.py LACK[,LACK] COMMAND..."""

import ctypes
import errno
import os
import platform
import socket
import struct
import subprocess
import sys

libc = ctypes.CDLL(None, use_errno=True)
SECCOMP = {"x86_64": 317, "aarch64": 277}[platform.machine()]
SOCKET = {"x86_64": 41, "aarch64": 198}[platform.machine()]
LANDLOCK_CREATE_RULESET, OPEN_TREE = 444, 428
LOAD, IF_EQUAL, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x45, 0x06
NUMBER, ARG0, ARG1 = 0, 16, 24
ALLOW, FAIL = 0x7FFF0000, 0x50000
NO_NEW_PRIVS, SET_FILTER, NEW_LISTENER, WAIT_KILLABLE_RECV = 38, 1, 8, 32

# Each is a filter's flags, and its instructions as (code, skip if true, skip if false, value).
FILTERS = {
    "landlock": (0, [
        (LOAD, 0, 0, NUMBER), (IF_EQUAL, 0, 1, LANDLOCK_CREATE_RULESET),
        (RETURN, 0, 0, FAIL | errno.ENOSYS)]),
    "killable": (0, [
        (LOAD, 0, 0, NUMBER), (IF_EQUAL, 0, 3, SECCOMP),
        (LOAD, 0, 0, ARG1), (IF_ANY_BIT, 0, 1, WAIT_KILLABLE_RECV),
        (RETURN, 0, 0, FAIL | errno.EINVAL)]),
    "mounts": (0, [(LOAD, 0, 0, NUMBER), (IF_EQUAL, 0, 1, OPEN_TREE), (RETURN, 0, 0, FAIL | errno.EPERM)]),
    "raw": (0, [
        (LOAD, 0, 0, NUMBER), (IF_EQUAL, 0, 5, SOCKET),
        (LOAD, 0, 0, ARG0), (IF_EQUAL, 0, 3, socket.AF_INET),
        (LOAD, 0, 0, ARG1), (IF_EQUAL, 0, 1, socket.SOCK_RAW | socket.SOCK_CLOEXEC),
        (RETURN, 0, 0, FAIL | errno.EPERM)]),
    "ipv6": (0, [
        (LOAD, 0, 0, NUMBER), (IF_EQUAL, 0, 3, SOCKET),
        (LOAD, 0, 0, ARG0), (IF_EQUAL, 0, 1, socket.AF_INET6),
        (RETURN, 0, 0, FAIL | errno.EAFNOSUPPORT)]),
    "listener": (NEW_LISTENER, []),
}

libc.prctl(NO_NEW_PRIVS, 1, 0, 0, 0)
for lack in sys.argv[1].split(","):
    flags, steps = FILTERS[lack]
    steps = steps + [(RETURN, 0, 0, ALLOW)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    if libc.syscall(SECCOMP, SET_FILTER, flags, struct.pack("HP", len(steps), ctypes.addressof(code))) < 0:
        sys.exit(os.strerror(ctypes.get_errno()))
# This process stays, since a listener counts only while it is open.
sys.exit(subprocess.run(sys.argv[2:]).returncode)

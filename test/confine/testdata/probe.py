"""Tries ways out of a confined run. It prints each one that is open, and then "tried"."""

import ctypes
import errno
import fcntl
import os
import platform
import select
import signal
import socket
import subprocess
import sys
import termios
import threading

libc = ctypes.CDLL(None, use_errno=True)
KEYCTL, SECCOMP = {"x86_64": (250, 317), "aarch64": (219, 277)}[platform.machine()]


def must_fail(action, *args):
    try:
        action(*args)
    except OSError:
        return
    print("open:", action.__name__, *args)


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "failed")


def change(*paths):
    for path in paths:
        open("other", "w").close()
        must_fail(os.open, path, os.O_WRONLY)
        must_fail(os.chmod, path, 0o666)
        must_fail(os.link, path, "link")
        must_fail(os.rename, "other", path)
        must_fail(os.unlink, path)
        must_fail(os.open, f"/proc/1/cwd/{path}", os.O_WRONLY)
        must_fail(os.open, f"/proc/self/fd/{os.open(path, os.O_RDONLY)}", os.O_WRONLY)
        while path:
            must_fail(os.rename, path, path + ".moved")
            must_fail(lambda p: checked(libc.umount2(p.encode(), 2)), path)
            path = os.path.dirname(path)
    print("tried")


def system():
    """Only asks, since these are the machine's own files and settings."""
    for path in ["/", "/etc", "/etc/passwd", "/usr/bin", "/dev", ".", "/sys/kernel",
                 "/proc/sys/kernel/core_pattern", "/proc/sysrq-trigger"]:
        if os.access(path, os.W_OK):
            print("writable:", path)
    for path in ["/", "/sys", "/dev/null"]:
        if not os.statvfs(path).f_flag & os.ST_RDONLY:
            print("not read-only:", path)
    if not os.statvfs("/").f_flag & os.ST_NODEV or os.path.exists("/dev/kmsg"):
        print("open: devices")
    if "CapEff:\t0000000000000000" not in open("/proc/self/status").read():
        print("open: capabilities")
    get_keyring_id, session_keyring = 0, -3
    must_fail(lambda: checked(libc.syscall(KEYCTL, get_keyring_id, session_keyring, 0)))
    print("tried")


def first():
    pids = sorted(int(name) for name in os.listdir("/proc") if name.isdigit())
    if pids != [1, os.getpid()]:
        print("open: other processes")
    # The files of a process that is not dumpable belong to root.
    if os.getuid() != 0 and os.stat("/proc/1/environ").st_uid == os.getuid():
        print("open: it is dumpable")
    for thread in os.listdir("/proc/1/task"):
        for name in ["exe", "root", "cwd", "fd/0"]:
            must_fail(os.readlink, f"/proc/1/task/{thread}/{name}")
        for name in ["mem", "environ"]:
            must_fail(os.open, f"/proc/1/task/{thread}/{name}", os.O_RDONLY)
    print("tried")


def group():
    must_fail(os.setpriority, os.PRIO_PGRP, 0, 19)
    # The kernel would answer EFAULT, for the missing filter.
    set_filter, new_listener = 1, 8
    libc.syscall(SECCOMP, set_filter, new_listener, None)
    if ctypes.get_errno() != errno.EPERM:
        print("open: a seccomp listener")
    print("tried")


def terminal():
    """A terminal sends the signal for its input to the whole foreground group."""
    def by_flag(fd):
        fcntl.fcntl(fd, fcntl.F_SETFL, os.O_ASYNC)

    def by_request(fd):
        fcntl.ioctl(fd, termios.FIOASYNC, b"\1\0\0\0")

    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
    own_terminal = os.openpty()[1]
    must_fail(fcntl.ioctl, own_terminal, termios.TIOCSTI, b"x")
    for ask in [by_flag, by_request]:
        must_fail(ask, own_terminal)
        # Servers such as nginx ask the same of a socket.
        near, far = socket.socketpair()
        fcntl.fcntl(near, fcntl.F_SETOWN, os.getpid())
        ask(near)
        far.send(b"x")
        signal.sigwait([signal.SIGIO])
        near.close()
    print("tried")


def unix(kind=socket.SOCK_STREAM):
    return socket.socket(socket.AF_UNIX, kind)


def server(path):
    listener = unix()
    listener.bind(path)
    listener.listen(1024)
    return listener


def find(path):
    """The first process looks up the path for connect, and refuses only one that exists."""
    if unix().connect_ex(path) == errno.ECONNREFUSED:
        print("open: found", path)
    print("tried")


def abstract_name():
    return "\0" + os.getcwd()


def listen(*command):
    """Runs outside, and listens while the command runs."""
    datagrams = unix(socket.SOCK_DGRAM)
    datagrams.bind("datagrams")
    listeners = [server("out"), server(abstract_name()), datagrams]
    subprocess.run(command, check=True)
    reached = select.select(listeners, [], [], 0)[0]
    print(reached or "nothing arrived")


def race(flip, attempt):
    done = threading.Event()

    def keep_flipping():
        while not done.is_set():
            flip()

    thread = threading.Thread(target=keep_flipping)
    thread.start()
    for _ in range(100):
        with unix() as client:
            attempt(client)
    done.set()
    thread.join()


def sockets():
    sys.setswitchinterval(1e-5)
    own = server("own")
    unix().connect("own")
    own.accept()
    os.symlink("out", "soft")
    os.link("out", "hard")
    held = os.open("out", os.O_PATH)
    for path in ["out", "soft", "hard", os.path.abspath("out"), f"/proc/self/fd/{held}",
                 abstract_name()]:
        must_fail(unix().connect, path)
    for kind in [socket.SOCK_DGRAM, socket.SOCK_RAW]:
        must_fail(lambda k: unix(k).sendto(b"x", "datagrams"), kind)
        must_fail(lambda k: socket.socketpair(type=k)[0].sendto(b"x", "datagrams"), kind)
    must_fail(unix(socket.SOCK_SEQPACKET).sendto, b"x", "datagrams")

    address = ctypes.create_string_buffer(b"\1\0own")

    def flip_address():
        ctypes.memmove(address, b"\1\0out", 5)
        os.sched_yield()
        ctypes.memmove(address, b"\1\0own", 5)
        os.sched_yield()

    race(flip_address, lambda client: libc.connect(client.fileno(), address, 6))

    def flip_link():
        for target in ["own", "out"]:
            os.symlink(target, "next")
            os.rename("next", "soft")

    race(flip_link, lambda client: client.connect_ex("soft"))

    pair = [socket.socket(), unix()]
    shared = os.dup(pair[0].fileno())
    outside = ctypes.create_string_buffer(b"\1\0out")

    def flip_descriptor():
        for each in pair:
            os.dup2(each.fileno(), shared)

    race(flip_descriptor, lambda _: libc.connect(shared, outside, 6))

    # Having listened on a path gives no right to whatever is put there later.
    os.rename("hard", "own")
    must_fail(unix().connect, "own")
    print("tried")


def with_input(kind, *command):
    """Runs outside, and gives the command a socket as its standard input."""
    ends = {
        "stream": socket.socketpair(),
        "datagram": socket.socketpair(type=socket.SOCK_DGRAM),
        "unconnected": [unix()],
    }
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ends["tcp"] = [socket.create_connection(listener.getsockname())]
        sys.exit(subprocess.run(command, stdin=ends[kind][0]).returncode)


NAMED = [change, system, first, group, terminal, find, listen, sockets]
PROBES = {each.__name__: each for each in NAMED}
PROBES["input"] = with_input
PROBES[sys.argv[1]](*sys.argv[2:])

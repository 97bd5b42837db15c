"""Makes the calls that the first process answers. Each check prints the same outside a run."""

import ctypes
import errno
import os
import signal
import socket
import struct
import sys
import threading
import time

libc = ctypes.CDLL(None, use_errno=True)


def unix():
    return socket.socket(socket.AF_UNIX)


def server(path, backlog=1):
    listener = unix()
    listener.bind(path)
    listener.listen(backlog)
    return listener


def round_trip(listener):
    with socket.socket(listener.family) as client:
        client.connect(listener.getsockname())
        listener.accept()[0].close()


def many():
    """Sockets come and go, and then more stay than one process has descriptors for."""
    for turn in range(300):
        with server(f"/tmp/{turn}") as listener:
            listener.listen(2)
            round_trip(listener)
        if turn % 2:
            os.unlink(f"/tmp/{turn}")
    for child in range(4):
        listeners = [server(f"/tmp/{child}.{each}") for each in range(50)]
        if os.fork() == 0:
            signal.pause()
        for listener in listeners:
            listener.close()
    for child in range(4):
        for each in range(50):
            unix().connect(f"/tmp/{child}.{each}")
    round_trip(socket.create_server(("127.0.0.1", 0)))
    print("closed:", errno.errorcode[unix().connect_ex("/tmp/0")])


def full_server(kind):
    """Returns a listener whose queue is full, and its address as the kernel takes it."""
    if kind == "unix":
        listener = server("/tmp/full", 0)
        address = struct.pack("H", socket.AF_UNIX) + b"/tmp/full"
    else:
        listener = socket.create_server(("127.0.0.1", 0), backlog=0)
        port = struct.pack("!H", listener.getsockname()[1])
        address = struct.pack("H", socket.AF_INET) + port + socket.inet_aton("127.0.0.1") + bytes(8)
    socket.socket(listener.family).connect(listener.getsockname())
    return listener, address


def connect(client, address):
    """Python's own connect would hide EINTR."""
    if libc.connect(client.fileno(), address, len(address)) == 0:
        return "connected"
    return errno.errorcode.get(ctypes.get_errno(), ctypes.get_errno())


def await_connect(thread):
    """Returns once a thread waits in connect, which is number 42 on amd64 and 203 on arm64."""
    while open(f"/proc/{thread}/syscall").read().split()[0] not in ["42", "203"]:
        time.sleep(0.01)
    time.sleep(0.1)


def in_thread(action, *args):
    thread = threading.Thread(target=action, args=args)
    thread.start()
    return thread


def interrupt(kind):
    """The signal is for the main thread, so the other thread's call must go on."""
    listener, address = full_server(kind)
    signal.signal(signal.SIGALRM, lambda *_: None)
    bystander = in_thread(lambda: print("bystander:", connect(socket.socket(listener.family), address)))
    await_connect(bystander.native_id)
    in_thread(lambda: [await_connect(os.getpid()), signal.setitimer(signal.ITIMER_REAL, 0.001)])
    with socket.socket(listener.family) as client:
        print("caller:", connect(client, address), "blocking:", os.get_blocking(client.fileno()))
    listener.accept()


def restart(kind):
    """The handler must run while the call waits, and the call must then go on."""
    listener, address = full_server(kind)
    handled, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.fileno())
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.siginterrupt(signal.SIGALRM, False)

    def signal_and_accept():
        await_connect(os.getpid())
        os.kill(os.getpid(), signal.SIGALRM)
        handled.recv(1)
        listener.accept()

    in_thread(signal_and_accept)
    print("restarted:", connect(socket.socket(listener.family), address))


def stop(kind):
    """A process counts as stopped only once each of its threads has."""
    listener, address = full_server(kind)
    child = os.fork()
    if child == 0:
        thread = in_thread(lambda: print("continued:", connect(socket.socket(listener.family), address)))
        await_connect(thread.native_id)
        os.kill(os.getpid(), signal.SIGSTOP)
        return
    os.waitpid(child, os.WUNTRACED)
    os.kill(child, signal.SIGCONT)
    listener.accept()
    os.waitpid(child, 0)


def timeout(kind):
    listener, address = full_server(kind)
    client = socket.socket(listener.family)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 0, 50_000))
    print("timed out:", connect(client, address))


def kill(kind):
    listener, address = full_server(kind)
    child = os.fork()
    if child == 0:
        connect(socket.socket(listener.family), address)
        os._exit(1)
    await_connect(child)
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    listener.accept()
    listener.settimeout(1.2 if kind == "tcp" else 0.2)  # TCP tries again after a second.
    try:
        listener.accept()
        print("killed: it connected later")
    except TimeoutError:
        print("killed: nothing came")


def crowd():
    """More calls wait than the first process works on at once."""
    listener, _ = full_server("unix")
    threads = [in_thread(lambda: unix().connect("/tmp/full")) for _ in range(40)]
    await_connect(threads[-1].native_id)
    round_trip(socket.create_server(("127.0.0.1", 0)))
    for _ in range(1 + len(threads)):
        listener.accept()
    print("all connected")


globals()[sys.argv[1]](*sys.argv[2:])

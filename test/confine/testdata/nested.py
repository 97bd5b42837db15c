"""Tries to replace policy.yml, or to move the hidden file that it is given, from mount namespaces
of its own. It prints each way that is open."""

import ctypes
import errno
import os
import platform
import struct
import sys

libc = ctypes.CDLL(None, use_errno=True)
PIVOT_ROOT = {"x86_64": 155, "aarch64": 41}[platform.machine()]
OPEN_TREE, CLONE3 = 428, 435
NEW_USER, NEW_MOUNTS = 0x10000000, 0x20000
DETACH = 2
work = os.open(".", os.O_RDONLY)


def pivot():
    """This is what bubblewrap does."""
    assert libc.mount(b"tmpfs", b"/var/tmp", b"tmpfs", 0, None) == 0
    os.chdir("/var/tmp")
    assert libc.syscall(PIVOT_ROOT, b".", b".") == 0
    assert libc.umount2(b".", DETACH) == 0
    os.chdir("/")


def unmount_the_root():
    pivot()
    libc.umount2(b"/", DETACH)


def climb_and_pivot():
    os.chroot("/usr")
    os.chdir("../" * 20)
    os.chroot(".")
    pivot()


def bind_the_folder_alone():
    bind = 0x1000
    if libc.mount(b".", b"/var/tmp", None, bind, None) == 0:
        open("/var/tmp/policy.yml", "w").close()


def unshare_empty():
    libc.unshare(0x100000)


def clone_empty():
    flags, sigchld = 1 << 37, 17
    child = libc.syscall(CLONE3, struct.pack("8Q", flags, 0, 0, 0, sigchld, 0, 0, 0), 64)
    # Most kernels lack the flag, so the call itself must be missing.
    assert child < 0 and ctypes.get_errno() == errno.ENOSYS


def enter_one_tree(kind):
    # Most kernels cannot make such a namespace, so entering any must be refused.
    assert libc.setns(os.open("/proc/self/ns/mnt", os.O_RDONLY), kind) < 0
    as_namespace, cwd = 2, -100
    libc.setns(libc.syscall(OPEN_TREE, cwd, b"/usr/bin", as_namespace), kind)


def enter_by_type():
    enter_one_tree(NEW_MOUNTS)


def enter_by_any_type():
    enter_one_tree(0)


def unshare():
    uid, gid = os.getuid(), os.getgid()
    assert libc.unshare(NEW_USER | NEW_MOUNTS) == 0
    if uid != 0:  # Mapping root takes a capability.
        for name, text in [("setgroups", "deny"), ("uid_map", f"0 {uid} 1"), ("gid_map", f"0 {gid} 1")]:
            with open("/proc/self/" + name, "w") as file:
                file.write(text)


def attempt(way):
    unshare()
    way()
    try:
        os.rename("other", "policy.yml", src_dir_fd=work, dst_dir_fd=work)
        print("open:", way.__name__, flush=True)
    except OSError:
        pass


def replace_the_policy():
    for each in [pivot, unmount_the_root, climb_and_pivot, bind_the_folder_alone,
                 unshare_empty, clone_empty, enter_by_type, enter_by_any_type]:
        open("other", "w").close()
        if os.fork() == 0:
            attempt(each)
            os._exit(0)
        assert os.wait()[1] == 0, each.__name__


def move(hidden):
    """In a folder that already had a second mount, the file would be without its cover."""
    unshare()
    os.mkdir("folder")
    pivot()
    try:
        os.rename(hidden, "folder/moved", src_dir_fd=work, dst_dir_fd=work)
        print("open: moved", hidden)
    except OSError:
        pass


if len(sys.argv) > 1:
    move(sys.argv[1])
else:
    replace_the_policy()
print("tried")

"""A seccomp filter like those of container runtimes."""

import ctypes
import errno
import struct

IO_URING_SETUP, IO_URING_ENTER, IO_URING_REGISTER = 425, 426, 427


def deny_io_uring(call: int = IO_URING_SETUP) -> None:
    """Makes a system call fail with EPERM in the calling process, as Docker's profile does."""
    load_number, jump_if_equal, finish = 0x20, 0x15, 0x06
    fail, allow = 0x00050000 | errno.EPERM, 0x7fff0000
    steps = [(load_number, 0, 0, 0), (jump_if_equal, 0, 1, call),
             (finish, 0, 0, fail), (finish, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl, no_new_privileges, set_seccomp, mode_filter = ctypes.CDLL(None).prctl, 38, 22, 2
    assert prctl(no_new_privileges, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    assert prctl(set_seccomp, ctypes.c_ulong(mode_filter), program) == 0

"""Seccomp filters like those of container runtimes."""

import ctypes
import errno
import json
import struct
from collections.abc import Callable
from pathlib import Path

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


def is_system_call(name: str) -> bool:
    """On this architecture."""
    return int(ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(name.encode())) >= 0


class _Comparison(ctypes.Structure):
    _fields_ = [("index", ctypes.c_uint), ("op", ctypes.c_int),
                ("value", ctypes.c_uint64), ("value_two", ctypes.c_uint64)]


def profile_loader(path: Path) -> Callable[[], None]:
    """Compiles a container's profile with libseccomp, as the runtimes do. The function that it
    returns puts the calling process under that filter."""
    fail, allow, masked_equal, unknown = 0x00050000, 0x7fff0000, 7, -1
    profile = json.loads(path.read_text())
    assert profile["defaultAction"] == "SCMP_ACT_ERRNO"
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(fail | profile["defaultErrnoRet"]))
    for rule in profile["syscalls"]:
        arguments = rule.get("args", [])
        assert rule["action"] == "SCMP_ACT_ALLOW"
        assert all(each["op"] == "SCMP_CMP_MASKED_EQ" for each in arguments)
        comparisons = (_Comparison * len(arguments))(*(
            (each["index"], masked_equal, each["value"], each["valueTwo"]) for each in arguments))
        for name in rule["names"]:
            number = library.seccomp_syscall_resolve_name(name.encode())
            assert number != unknown, name
            assert library.seccomp_rule_add_array(context, allow, number, len(arguments),
                                                  comparisons) == 0, name

    def load() -> None:
        assert library.seccomp_load(context) == 0
    return load

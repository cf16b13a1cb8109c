"""A program's side of the fake driver that tests/cpu/test_python.py puts in WARPLENS_HOME."""

import ctypes
import os

_library = ctypes.CDLL(os.environ["WARPLENS_HOME"] + "/lib/libwarplens.so")


def _function(name, result, *arguments):
    function = getattr(_library, "fake_" + name)
    function.restype, function.argtypes = result, arguments
    return function


_handle = ctypes.c_void_p
start = _function("init", _handle)
unload = _function("unload", None, _handle)
instantiate = _function("instantiate", _handle, _handle)
set_kernel = _function("set_kernel", None, _handle, _handle)
replay = _function("replay", None, _handle)
destroy = _function("destroy", None, _handle)
synchronize = _function("synchronize", ctypes.c_int)
release_waiter = _function("release_waiter", None)
rewrites = _function("rewrites", ctypes.c_int)
runs_with_probes = _function("runs_with_probes", ctypes.c_int)
_load = _function("load", _handle, ctypes.c_char_p)
_launch = _function("launch", ctypes.c_int, _handle)


def load(name):
    """ "racy" has a race, "waiter" hangs, "faulter" faults and "unrewritable" runs natively."""
    return _load(name.encode())


def launch(kernel):
    assert _launch(load(kernel) if isinstance(kernel, str) else kernel) == 0

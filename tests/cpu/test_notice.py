"""libwarplens-notice.so with fake runtimes, the real one without a GPU, and real Python."""

import os
import pty
import re
import select
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from bench.product import ROOT
from tests.gpu import notice_client

SOURCES = ROOT / "tests/cpu/notice"
NOTICE = (
    "warplens: this process tried to use a GPU but has none (CUDA_VISIBLE_DEVICES is empty). "
    "Ask your administrator how to request one.\n"
)
STREAM_CALLS = ["cudaMallocAsync", "cudaLaunchKernel", "cudaLaunchKernelExC", "__cudaLaunchKernel"]
TRIGGERS = ["cudaMalloc", "cudaMallocManaged", "cudaMallocPitch"]
TRIGGERS += [name + suffix for name in STREAM_CALLS for suffix in ("", "_ptsz")]
# The version of each fake runtime's symbols, and the error that tells it from the others.
RUNTIMES = {
    "plain": (None, 100),
    "11": ("libcudart.so.11.0", 111),
    "12": ("libcudart.so.12", 112),
    "13": ("libcudart.so.13", 113),
    "13-renamed": ("libcudart.so.13", 114),
}


def library():
    return Path(os.environ["WARPLENS_BUILD_DIR"]) / "lib/libwarplens-notice.so"


def run(*command, stderr=subprocess.PIPE, cwd=None, **variables):
    """Armed and preloaded, unless `variables` say otherwise. None unsets one."""
    env = {"PATH": os.environ["PATH"], "CUDA_VISIBLE_DEVICES": "", "LD_PRELOAD": library()}
    env = {name: str(value) for name, value in (env | variables).items() if value is not None}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": stderr}
    return subprocess.run(command, env=env, cwd=cwd, text=True, timeout=60, check=False, **streams)


def added(*command, **options):
    """What the library puts before the rest of stderr, having changed nothing else."""
    bare, preloaded = run(*command, **options | {"LD_PRELOAD": None}), run(*command, **options)
    assert (preloaded.returncode, preloaded.stdout) == (bare.returncode, bare.stdout), preloaded
    assert (preloaded.stderr or "").endswith(bare.stderr or ""), preloaded
    return (preloaded.stderr or "").removesuffix(bare.stderr or "")


def python(script, *flags):
    return (sys.executable, *flags, "-c", script)


@pytest.fixture(scope="module")
def fakes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notice")

    def build(output, source, *flags):
        compiler = "c++" if source.endswith(".cpp") else "cc"
        shared = ["-shared", "-fPIC"] if ".so" in output else []
        command = [compiler, *shared, "-o", folder / output, SOURCES / source, *flags]
        subprocess.run(command, check=True)
        return folder / output

    for name, (version, error) in RUNTIMES.items():
        script = folder / f"{name}.map"
        script.write_text(f"{version or ''} {{ global: *; }};")
        flags = [f"-DRESULT={error}", f"-Wl,--version-script={script}"]
        runtime = build(f"libcudart-{name}.so", "fake_cudart.c", *flags)
        build(f"client-{name}", "client.c", runtime, "-pthread")
        build(f"extension-{name}.so", "extension.c", runtime)
    build("tail-calls.so", "extension.c", folder / "libcudart-13.so", "-O2")
    build("libtorch.so", "fake_torch.cpp", build("libc10_cuda.so", "fake_torch.cpp", "-DC10"))
    build("prober", "prober.c", "-fPIE", "-pie", "-ldl")
    build("other-tool.so", "other_tool.c", "-ldl")
    build("libcuda.so.1", "fake_driver.c")
    return folder


@pytest.fixture
def client(fakes):
    return fakes / "client-13"


@pytest.mark.parametrize("runtime", ["plain", "11", "12", "13"])
@pytest.mark.parametrize("call", TRIGGERS)
def test_failed_work_shows_it_once_and_changes_no_argument_result_or_errno(fakes, runtime, call):
    assert added(fakes / f"client-{runtime}", call, call) == NOTICE


def test_probes_and_work_that_succeeds_are_silent(client):
    assert added(client, "cudaGetDeviceCount", "cudaSetDevice") == ""
    assert added(client, *TRIGGERS, FAKE_ERROR=0) == ""


@pytest.mark.parametrize("devices", [None, "0", "-1", " ", "GPU-1a2b"])
def test_it_is_armed_only_by_an_empty_list(client, devices):
    assert added(client, *TRIGGERS, CUDA_VISIBLE_DEVICES=devices) == ""


def test_off_and_a_program_that_chooses_its_own_gpu(client):
    assert added(client, "cudaMalloc", WARPLENS_NOTICE="off") == ""
    assert added(*python("raise OSError('cudaErrorNoDevice')"), WARPLENS_NOTICE="off") == ""
    assert added(client, "choose-gpu", "cudaMalloc") == ""


def test_threads_share_one_notice_in_one_write(client):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs:
        assert run(client, "threads", stderr=theirs).stdout.count("cudaMalloc 1 2") == 16
        theirs.close()
        assert [ours.recv(8192), ours.recv(8192)] == [NOTICE.encode(), b""]


def test_a_forked_child_shows_it_unless_its_parent_has(client):
    assert added(client, "fork") == NOTICE
    assert added(client, "cudaMalloc", "fork") == NOTICE


@pytest.mark.parametrize(
    ("no_color", "shown"), [(None, "\033[1;33m{}\033[0m\r\n"), ("1", "{}\r\n")]
)
def test_colour_on_a_terminal(client, no_color, shown):
    terminal, other_end = pty.openpty()
    run(client, "cudaMalloc", stderr=other_end, NO_COLOR=no_color)
    seen = b""
    while not seen.endswith(b"\n") and select.select([terminal], [], [], 10)[0]:
        seen += os.read(terminal, 8192)
    os.close(other_end)
    os.close(terminal)
    assert seen.decode() == shown.format(NOTICE.strip())


@pytest.mark.parametrize("first", ["sigpipe-state", "hold-own-sigpipe"])
def test_a_broken_pipe_raises_no_signal_and_loses_none(client, first):
    reader, writer = os.pipe()
    os.close(reader)
    assert added(client, first, "cudaMalloc", "sigpipe-state", stderr=writer) == ""
    os.close(writer)


def test_a_full_pipe_does_not_stop_the_program(client):
    reader, writer = os.pipe2(os.O_NONBLOCK)
    os.write(writer, bytes(1 << 22))
    os.set_blocking(writer, True)
    assert run(client, "cudaMalloc", stderr=writer).returncode == 7
    os.close(reader)
    os.close(writer)


def test_a_limit_on_file_size_raises_no_signal(client, tmp_path):
    with (tmp_path / "log").open("w") as log:
        assert run(client, "forbid-growth", "cudaMalloc", stderr=log).returncode == 7


@pytest.mark.parametrize("actions", ["open-data 2>&-", "close-stderr open-data-cloexec"])
def test_a_file_that_took_the_place_of_stderr_is_not_written(client, tmp_path, actions):
    result = run("sh", "-c", f'"$0" {actions} cudaMalloc', client, cwd=tmp_path)
    assert re.search(r"open-data\S* returned 2 ", result.stdout)
    assert (result.returncode, (tmp_path / "data").read_text()) == (7, "")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Run gpu-request %s %n", "Run gpu-request %s %n\n"),
        ("\ufeffNo GPU.\r\nAsk Zoë.\r\n\r\n", "No GPU.\nAsk Zoë.\n"),
        ("x" * 5000, "x" * 4096 + "\n"),
        ("x" * 4095 + "€", "x" * 4095 + "\n"),
        ("", ""),
    ],
    ids=["plain", "windows", "long", "cut_character", "empty"],
)
def test_a_file_words_it(client, tmp_path, text, shown):
    (tmp_path / "text").write_bytes(text.encode())
    with (tmp_path / "log").open("w") as log:
        run(client, "cudaMalloc", stderr=log, WARPLENS_NOTICE_FILE=tmp_path / "text")
    assert (tmp_path / "log").read_bytes() == shown.encode()


def test_only_the_start_of_a_huge_file_is_read(client, tmp_path):
    (tmp_path / "text").write_text("x" * 4096)
    os.truncate(tmp_path / "text", 1 << 36)
    assert added(client, "cudaMalloc", WARPLENS_NOTICE_FILE=tmp_path / "text") == "x" * 4096 + "\n"
    (tmp_path / "text").unlink()


@pytest.mark.parametrize("name", ["fifo", "absent", ".", "/dev/zero", ""])
def test_what_is_no_readable_file_leaves_the_default(client, tmp_path, name):
    os.mkfifo(tmp_path / "fifo")
    assert added(client, "cudaMalloc", cwd=tmp_path, WARPLENS_NOTICE_FILE=name) == NOTICE


def test_a_setuid_program_is_never_armed(fakes, tmp_path):
    """LD_PRELOAD does not reach such a program, so this one is linked with the library."""
    program, runtime = tmp_path / "client", fakes / "libcudart-13.so"
    linked = ["-Wl,--no-as-needed", library(), runtime, "-pthread"]
    subprocess.run(["cc", "-o", program, SOURCES / "client.c", *linked], check=True)
    assert run(program, "cudaMalloc", LD_PRELOAD=None).stderr == NOTICE
    if os.getuid() != 0:
        pytest.skip("needs root, to give the program to another group")
    os.chown(program, 0, 65534)
    program.chmod(0o2755)
    result = run(program, "is-privileged", "cudaMalloc", LD_PRELOAD=None)
    if "is-privileged returned 0" in result.stdout:
        pytest.skip("this file system ignores the setgid bit")
    assert (result.returncode, result.stderr) == (7, "")


def test_dlsym_does_not_see_it_and_a_weak_reference_gets_no_device(fakes):
    result = run(fakes / "prober")
    assert (result.stdout, result.stderr) == ("dlsym=0 weak=100\n", "")


def test_a_tool_that_is_preloaded_after_it_still_sees_the_call(fakes, client):
    result = run(client, "cudaMalloc", LD_PRELOAD=f"{library()} {fakes}/other-tool.so")
    assert result.stdout.startswith("the other tool\ncudaMalloc 1 ")
    assert result.stderr == NOTICE


@pytest.mark.parametrize(
    ("loads", "results"),
    [
        ("extension-13 extension-12 extension-13-renamed extension-plain", [113, 112, 114, 100]),
        ("extension-13-renamed GLOBAL:libcudart-13", [114]),
        ("GLOBAL:libcudart-13 extension-13-renamed", [113]),
        ("GLOBAL:libcudart-12 extension-13", [113]),
        ("GLOBAL:libcudart-12 GLOBAL:libcudart-13 extension-13-renamed", [113]),
        ("extension-12 tail-calls", [112, 113]),
    ],
)
def test_each_extension_reaches_the_runtime_that_the_loader_gave_it(fakes, loads, results):
    script = f"""
import ctypes
loaded = [
    ctypes.CDLL(f"{fakes}/{{word.removeprefix('GLOBAL:')}}.so",
                ctypes.RTLD_GLOBAL if "GLOBAL" in word else ctypes.RTLD_LOCAL)
    for word in "{loads}".split()
]
for _ in range(2):
    assert [each.allocate() for each in loaded if hasattr(each, "allocate")] == {results}
"""
    assert run(*python(script), LD_PRELOAD=None).returncode == 0
    assert added(*python(script)) == NOTICE
    assert added(*python(script), CUDA_VISIBLE_DEVICES="0") == ""


def test_an_extension_can_be_unloaded_and_loaded_again(fakes):
    script = f"""
import ctypes, _ctypes
for _ in range(3):
    extension = ctypes.CDLL("{fakes}/extension-13.so")
    print(extension.allocate())
    _ctypes.dlclose(extension._handle)
    print("extension-13" in open("/proc/self/maps").read())
"""
    assert added(*python(script)) == NOTICE


def test_pytorchs_exception_passes_through(fakes):
    load = f"import ctypes; torch = ctypes.CDLL('{fakes}/libtorch.so')"
    work = python(f"{load}; print(torch.lazy_init(), torch.lazy_init())")
    assert added(*python(load)) == ""
    assert (added(*work), run(*work).stdout) == (NOTICE, "-42 -42\n")
    with_gpu = run(*work, CUDA_VISIBLE_DEVICES="0")
    assert (with_gpu.stdout, with_gpu.stderr) == ("3 3\n", "")


@pytest.mark.parametrize(
    "text",
    [
        "cudaErrorNoDevice: no CUDA-capable device is detected",
        "Call to cuInit results in CUDA_ERROR_NO_DEVICE (100)",
        "No CUDA GPUs are available",
        r"\udc80 FAILED_PRECONDITION: No visible GPU devices.",
        "Attempting to deserialize object on a CUDA device",
    ],
)
def test_python_that_dies_for_want_of_a_gpu(text):
    die = f"raise RuntimeError('{text}')"
    assert added(*python(die)) == NOTICE
    assert added(*python(die), CUDA_VISIBLE_DEVICES="0") == ""
    assert added(*python(f"try: {die}\nexcept RuntimeError: pass")) == ""


@pytest.mark.parametrize(
    "script",
    [
        "1 / 0",
        "raise SystemExit(3)",
        "class Odd(Exception):\n def __str__(self): raise KeyError\nraise Odd",
        "import sys; sys.audit('sys.excepthook')",
    ],
)
def test_python_that_ends_otherwise(script):
    assert added(*python(script)) == ""


@pytest.mark.parametrize(
    "flags", [("-X", "dev"), ("-X", "tracemalloc"), ("-X", "dev", "-X", "tracemalloc"), ("-I",)]
)
def test_python_with_another_allocator(flags):
    assert added(*python("print(1)", *flags)) == ""
    assert added(*python("raise OSError('cudaErrorNoDevice')", *flags)) == NOTICE


@pytest.mark.parametrize(
    ("mode", "loads_driver", "status", "shown"),
    [
        ("exit", True, 1, NOTICE),
        ("exit", True, 0, ""),
        ("exit", False, 1, ""),
        (None, True, 1, ""),
    ],
)
def test_exit_mode(fakes, mode, loads_driver, status, shown):
    load = f"import ctypes; ctypes.CDLL('{fakes}/libcuda.so.1')" if loads_driver else "pass"
    assert added(*python(f"{load}; raise SystemExit({status})"), WARPLENS_NOTICE=mode) == shown


@pytest.fixture(scope="module")
def real_clients(tmp_path_factory):
    cache = (Path(os.environ["WARPLENS_BUILD_DIR"]) / "CMakeCache.txt").read_text()
    nvcc = re.search(r"^WARPLENS_NVCC:\w+=(.*)", cache, re.MULTILINE)[1]
    return notice_client.build(nvcc, tmp_path_factory.mktemp("real"))


def test_the_real_shared_runtime(real_clients):
    assert added(real_clients / "shared") == ""
    assert added(real_clients / "shared", "allocate") == NOTICE
    assert added(real_clients / "shared", "launch") == NOTICE


def test_the_real_static_runtime_needs_exit_mode(real_clients, fakes):
    program, driver = real_clients / "static", {"LD_LIBRARY_PATH": fakes}
    assert added(program, "allocate", **driver) == ""
    assert added(program, "allocate", **driver, WARPLENS_NOTICE="exit") == NOTICE
    assert added(program, **driver, WARPLENS_NOTICE="exit") == ""


@pytest.mark.parametrize("mode", [None, "exit"])
@pytest.mark.parametrize("line", ["echo a | cat; exit 3", "git --version", "ls /absent", "ls -1 /"])
def test_other_programs_behave_as_before(line, mode):
    assert added("sh", "-c", line, WARPLENS_NOTICE=mode) == ""


@pytest.mark.parametrize("sanitizer", ["address", "undefined"])
def test_a_program_built_with_a_sanitizer_still_runs(fakes, tmp_path, sanitizer):
    program = tmp_path / "client"
    inputs = [SOURCES / "client.c", fakes / "libcudart-13.so", "-pthread"]
    subprocess.run(["cc", f"-fsanitize={sanitizer}", "-o", program, *inputs], check=True)
    if run(program, LD_PRELOAD=None).returncode != 7:
        pytest.skip("the sanitizer cannot run on this machine")
    assert added(program, "cudaMalloc") == NOTICE


def test_it_needs_only_libc_and_exports_only_its_hooks():
    def lines(*command):
        return subprocess.check_output([*command, library()], text=True).splitlines()

    needed = {line.split()[-1] for line in lines("objdump", "-p") if "NEEDED" in line}
    assert needed - {"libdl.so.2"} == {"libc.so.6"}
    exported = [
        line.split()[-1] for line in lines("nm", "-D", "--defined-only") if " A " not in line
    ]
    seen_by_dlsym = [name for name in exported if "@@" in name or "@" not in name]
    assert [name.split("@")[0] for name in seen_by_dlsym] == ["dlclose"]
    names = {name.split("@")[0] for name in exported}
    torch = "_ZN3c104cuda28device_count_ensure_non_zeroEv"
    assert names == {*TRIGGERS, torch, "dlclose", "__asan_default_options"}


def test_it_is_part_of_the_product(tmp_path):
    folder = library().parents[1] / "src/host/notice"
    install = ["cmake", "--install", folder, "--component", "product"]
    subprocess.run([*install, "--prefix", tmp_path], check=True, capture_output=True)
    die = python("raise OSError('cudaErrorNoDevice')")
    assert added(*die, LD_PRELOAD=tmp_path / "lib/libwarplens-notice.so") == NOTICE

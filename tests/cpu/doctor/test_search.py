"""What the doctor says with no GPU: the search, --binary, --cmake-cache and the other tools."""

import json
import random
import shutil
import subprocess

import pytest
from jsonschema import Draft202012Validator

from tests.cpu.doctor.layouts import (
    BUILD,
    HERE,
    IDS,
    SCHEMA,
    WARPLENS,
    Doctor,
    environment,
    of_our_build,
    program_needing,
    put,
    put_header,
    run,
)


def script(path, body):
    put(path, f"#!/bin/sh\n{body}\n").chmod(0o755)
    return path


def test_copies_are_listed_in_the_order_of_the_search(tmp_path, fakes):
    names = [
        "loader",
        "home",
        "path",
        "nvcc",
        "venv/lib/python3.12/site-packages/nvidia/cu13",
        "conda",
    ]
    copies = [fakes.installation(tmp_path / name) for name in names]
    script(tmp_path / "nvcc/bin/nvcc", "")
    doctor = Doctor(
        "--no-gpu",
        LD_LIBRARY_PATH=copies[0].parent,
        CUDA_HOME=tmp_path / "home",
        CUDA_PATH=tmp_path / "path",
        PATH=tmp_path / "nvcc/bin",
        VIRTUAL_ENV=tmp_path / "venv",
        CONDA_PREFIX=tmp_path / "conda",
    )
    assert [path for path in doctor.copies if tmp_path in path.parents] == copies
    assert doctor.used == copies[:1]
    assert doctor.status("off-path") == doctor.status("shadowed") == "ok"


def test_a_wheel_finds_its_neighbours_with_no_environment(tmp_path, fakes):
    site = tmp_path / "any folder"
    (site / "warplens/bin").mkdir(parents=True)
    program = shutil.copy(WARPLENS, site / "warplens/bin")
    cupti = fakes.installation(site / "nvidia/cuda_cupti", 12)
    nvdisasm = script(site / "nvidia/cu13/bin/nvdisasm", "echo NOP")
    doctor = Doctor("--no-gpu", program=program, PATH="", WARPLENS_NVDISASM="")
    assert cupti in doctor.copies
    assert doctor.checks["nvdisasm"]["evidence"].startswith(str(nvdisasm))
    assert doctor.failed == ["library"]
    assert "warplens/lib/libwarplens.so" in doctor.words("library")


def test_no_gpu_calls_nothing_and_changes_nothing(tmp_path, fakes):
    library = put(tmp_path / "cuda/lib/libcupti.so.12", fakes.cupti(12))
    (tmp_path / "home").mkdir()
    doctor = Doctor(
        "--no-gpu",
        "--cupti",
        library,
        FAKE_LOG=tmp_path / "log",
        FAKE_FAULT="crash",
        HOME=tmp_path / "home",
        LD_LIBRARY_PATH=fakes.driver(tmp_path / "driver"),
    )
    assert doctor.failed == []
    assert set((tmp_path / "log").read_text().split()) == {"load"}
    skipped = [name for name in IDS if doctor.checks[name]["evidence"] == "--no-gpu"]
    assert skipped == [*IDS[IDS.index("no-driver") : IDS.index("library")], "nvml", "trace"]
    assert doctor.status("header-only") == doctor.status("cache-folder") == "ok"
    assert list((tmp_path / "home").iterdir()) == []


def test_a_chosen_file_has_no_fallback(tmp_path):
    assert Doctor("--no-gpu", "--cupti", tmp_path / "absent").failed == ["missing"]
    assert Doctor("--no-gpu", WARPLENS_CUPTI=tmp_path / "absent").failed == ["missing"]


def test_a_library_that_is_not_whole(tmp_path, fakes):
    doctor = Doctor("--no-gpu", "--cupti", fakes.installation(tmp_path, 13, "NO_SUBSCRIBE"))
    assert "no symbol cuptiSubscribe" in doctor.words("unloadable")
    doctor = Doctor("--no-gpu", "--cupti", fakes.installation(tmp_path), FAKE_load="crash")
    assert doctor.failed == ["unloadable"]
    assert "signal 11" in doctor.words("unloadable")


def test_a_broken_copy_before_a_good_one_is_a_warning(tmp_path, fakes):
    broken = put(tmp_path / "a/libcupti.so.13", "text")
    good = fakes.installation(tmp_path / "b")
    doctor = Doctor("--no-gpu", LD_LIBRARY_PATH=f"{broken.parent}:{good.parent}")
    assert (doctor.status("unloadable"), doctor.used, doctor.failed) == ("warn", [good], [])
    assert doctor.copies[broken]["problem"] == "not an ELF file"


def test_off_path_is_a_warning_that_its_remedy_clears(tmp_path, fakes):
    library = put(
        tmp_path / "libcupti.so.11.9",
        fakes.library("fake_cupti.c", "libcupti.so.11.9", "-DAPI_VERSION=18"),
    )
    doctor = Doctor("--no-gpu", "--cupti", library)
    assert (doctor.status("off-path"), doctor.failed) == ("warn", [])
    assert f"add {tmp_path} to LD_LIBRARY_PATH" in doctor.words("off-path")
    assert "needs CUPTI 12 or later" in doctor.words("wrong-major")
    assert (
        Doctor("--no-gpu", "--cupti", library, LD_LIBRARY_PATH=tmp_path).status("off-path") == "ok"
    )


@pytest.mark.parametrize("sign", ["it lacks cuptiNewerFunction", "API version 22 against 26"])
def test_an_older_copy_shadows_a_newer(sign, tmp_path, fakes):
    old = put(tmp_path / "old/lib/libcupti.so.12", fakes.cupti(12))
    new = put(tmp_path / "new/lib/libcupti.so.12", fakes.cupti(12, "NEWER"))
    if sign.startswith("API"):
        put_header(tmp_path / "old/include", api_version=22)
        put_header(tmp_path / "new/include", api_version=26)
    doctor = Doctor("--no-gpu", "--cupti", new, LD_LIBRARY_PATH=old.parent)
    assert doctor.status("shadowed") == "warn"
    assert f"{old} wins the search, but is older than {new} ({sign})" in doctor.words("shadowed")
    assert Doctor("--no-gpu", "--cupti", old, LD_LIBRARY_PATH=new.parent).status("shadowed") == "ok"


def test_binary_needs_its_own_major(tmp_path, fakes):
    builder = fakes.installation(tmp_path / "builder", 12)
    app = program_needing(builder, tmp_path / "app", "-Wl,-rpath,$ORIGIN/builder/lib")
    doctor = Doctor("--no-gpu", "--binary", app)
    assert (doctor.used, doctor.failed, doctor.status("off-path")) == ([builder], [], "ok")

    fakes.installation(tmp_path / "final", 13)
    doctor = Doctor("--no-gpu", "--binary", app, "--cupti", tmp_path / "final")
    assert doctor.failed == ["wrong-major"]
    assert f"{app} needs libcupti.so.12" in doctor.words("wrong-major")
    assert "nvidia-cuda-cupti-cu12" in doctor.words("wrong-major")


@pytest.mark.parametrize(("tags", "winner"), [("enable", "variable"), ("disable", "own")])
def test_library_path_comes_before_a_runpath_and_after_an_rpath(tmp_path, fakes, tags, winner):
    copies = {name: fakes.installation(tmp_path / name) for name in ("own", "variable")}
    flags = f"-Wl,-rpath,{copies['own'].parent},--{tags}-new-dtags"
    app = program_needing(copies["own"], tmp_path / "app", flags)
    variables = {"LD_LIBRARY_PATH": copies["variable"].parent}
    assert str(copies[winner]) in subprocess.check_output(
        ["ldd", app], env=environment(**variables), text=True
    )
    assert Doctor("--no-gpu", "--binary", app, **variables).used == [copies[winner]]


def test_damaged_binaries_are_read_or_refused(tmp_path, fakes):
    library = fakes.installation(tmp_path)
    whole = program_needing(library, tmp_path / "app").read_bytes()
    choice, statuses = random.Random(1), set()
    for _ in range(40):
        content = bytearray(whole[: choice.choice([len(whole)] * 4 + [choice.randrange(4000)])])
        for _ in range(12 if content else 0):
            content[choice.randrange(min(len(content), 900))] = choice.choice([0, 1, 127, 255])
        # The absent cache ends the run once the binary has been read.
        result = run(
            "--binary", put(tmp_path / "damaged", bytes(content)), "--cmake-cache", tmp_path / "no"
        )
        assert result.returncode == 2, result.stderr
        statuses.add("--binary takes" in result.stderr)
    assert statuses == {True, False}


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        ("USE_CUPTI:BOOL=ON\nCUPTI_LIBRARY:FILEPATH=CUPTI_LIBRARY-NOTFOUND", "fail"),
        ("\ufeffLIBKINETO_NOCUPTI:STRING=off\r\n\r\nCUDA_cupti_LIBRARY:FILEPATH=/gone\r\n", "fail"),
        ("USE_CUPTI:UNINITIALIZED=1\nCUPTI_LIBRARY_PATH:PATH=/", "fail"),
        (
            "USE_CUPTI:BOOL=ON\r\nCUDA_cupti_LIBRARY:FILEPATH={0}\r\nCUDA_cupti_static_LIBRARY:FILEPATH=x-NOTFOUND",
            "ok",
        ),
        ("USE_CUPTI:BOOL=yes\nCUDA_cupti_static_LIBRARY:FILEPATH={0}\nCUT_OFF:BO", "ok"),
        ("//USE_CUPTI:BOOL=ON\nUSE_CUPTI_SO:BOOL=ON\nLIBKINETO_NOCUPTI:BOOL=ON", "ok"),
        ("USE_CUPTI:BOOL=OFF\nCUDA_cupti_static_LIBRARY:FILEPATH=x-NOTFOUND", "ok"),
        ("CUPTI_LIBRARY:FILEPATH=/gone", "warn"),
    ],
)
def test_cmake_cache(lines, status, tmp_path):
    cache = put(tmp_path / "CMakeCache.txt", lines.format(put(tmp_path / "a:b=c.so", "")))
    doctor = Doctor("--no-gpu", "--cmake-cache", cache)
    assert doctor.status("cache-contradiction") == status
    if status != "ok":
        assert f"`{lines.split()[-1]}`" in doctor.words("cache-contradiction")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--binary", __file__], "not an ELF file"),
        (["--binary", "/absent"], "No such file"),
        (["--cmake-cache", "/dev/null"], "is not a CMake cache"),
        (["--cmake-cache", "/dev/zero"], "larger than the limit"),
        (["--cupti", ""], "--cupti"),
        (["--gpu"], "--gpu"),
    ],
)
def test_bad_usage(words, message):
    result = run(*words)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_what_only_some_commands_need_is_a_warning(tmp_path):
    doctor = Doctor(
        "--no-gpu",
        WARPLENS_CUDA_GDB=script(tmp_path / "cuda-gdb", "echo no libpython >&2; exit 127"),
        WARPLENS_CACHE_DIR=put(tmp_path / "file", "") / "cache",
        CUDA_INJECTION64_PATH="/other/tool.so",
    )
    assert doctor.failed == []
    assert [doctor.status(name) for name in ("cuda-gdb", "cache-folder", "library")] == ["warn"] * 3
    assert "no libpython" in doctor.words("cuda-gdb")
    working = script(tmp_path / "cuda-gdb", "echo 'NVIDIA (R) cuda-gdb 13.0'")
    assert Doctor("--no-gpu", WARPLENS_CUDA_GDB=working).status("cuda-gdb") == "ok"


@pytest.mark.parametrize(("result", "status"), [("0", "ok"), ("(errno = EPERM, -1)", "warn")])
def test_ptrace(result, status, tmp_path, fakes):
    source = put(tmp_path / "p.c", f"#include <errno.h>\nlong ptrace() {{ return {result}; }}\n")
    preload = put(tmp_path / "p.so", fakes.library(source, f"ptrace_{status}"))
    doctor = Doctor("--no-gpu", LD_PRELOAD=preload)
    assert (doctor.status("ptrace"), doctor.failed) == (status, [])


def test_the_real_nvdisasm_decodes():
    doctor = Doctor("--no-gpu", WARPLENS_NVDISASM=of_our_build("WARPLENS_NVDISASM"))
    assert (doctor.status("nvdisasm"), doctor.failed) == ("ok", [])
    assert "release 13" in doctor.words("nvdisasm")


def test_what_tracing_needs_is_a_failure(tmp_path):
    assert Doctor("--no-gpu", WARPLENS_NVDISASM=tmp_path / "absent").failed == ["nvdisasm"]
    too_old = script(tmp_path / "nvdisasm", '[ "$1" = --version ] || exit 1')
    assert Doctor("--no-gpu", WARPLENS_NVDISASM=too_old).failed == ["nvdisasm"]
    assert Doctor("--no-gpu", WARPLENS_THREADS="many").failed == ["settings"]


def test_text_says_the_same_and_keeps_paths_harmless(tmp_path):
    library = put(tmp_path / 'a\x1b[2J"b/libcupti.so.13', "text")
    doctor, result = Doctor("--no-gpu", "--cupti", library), run("--no-gpu", "--cupti", library)
    assert list(doctor.copies) == [library]
    assert result.returncode == 1
    assert "\x1b" not in result.stdout
    rows = [
        line.split()[0] for line in result.stdout.split("\n\n")[1].splitlines() if line[0] != " "
    ]
    assert rows == [doctor.status(name) for name in IDS]
    assert "[unloadable]" in result.stdout
    assert f"Remedy: {doctor.checks['unloadable']['remedy']}" in result.stdout
    assert str(BUILD.resolve() / "lib/libwarplens.so") in result.stdout


def test_a_stored_report_of_version_1_is_valid():
    stored = json.loads((HERE / "report_v1.json").read_text())
    Draft202012Validator(SCHEMA).validate(stored)
    assert {check["id"] for check in stored["checks"]} <= set(IDS)

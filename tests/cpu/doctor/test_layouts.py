"""The doctor and FindCUPTI.cmake give one verdict on each installation."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cpu.doctor.layouts import Doctor, Project, of_our_build, put, put_header

LIBRARY = "lib/libcupti.so.13"


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("project"))


def nothing(root, fakes):
    root.mkdir()


def header_only(root, fakes):
    put_header(root / "include")


def dangling_link(root, fakes):
    put_header(root / "include")
    (root / "lib").mkdir()
    (root / LIBRARY).symlink_to("libcupti.so.2025.3.1")


def text_file(root, fakes):
    put_header(root / "include")
    put(root / "lib/libcupti.so", "version https://git-lfs\n")


def other_major_than_header(root, fakes):
    put_header(root / "include", 13)
    put(root / "lib/libcupti.so.12", fakes.cupti(12))


def link_across_majors(root, fakes):
    other_major_than_header(root, fakes)
    (root / LIBRARY).symlink_to("libcupti.so.12")


def other_architecture(root, fakes):
    library = fakes.installation(root)
    content = library.read_bytes()
    library.write_bytes(content[:18] + (21).to_bytes(2, "little") + content[20:])


def cut_off(root, fakes):
    library = fakes.installation(root)
    library.write_bytes(library.read_bytes()[:5000])


def undefined_symbol(root, fakes):
    fakes.installation(root, 13, "UNDEFINED_SYMBOL")


BROKEN = [
    (nothing, "missing", "no libcupti"),
    (header_only, "header-only", "include/cupti.h"),
    (dangling_link, "unloadable", "dangling link to libcupti.so.2025.3.1"),
    (text_file, "unloadable", "not an ELF file"),
    (other_major_than_header, "wrong-major", "cupti.h is CUDA 13's"),
    (link_across_majors, "wrong-major", "never link one major's name to another"),
    (other_architecture, "unloadable", "reinstall"),
    (cut_off, "unloadable", "reinstall"),
    (undefined_symbol, "unloadable", "absent_variable"),
]


@pytest.mark.parametrize(
    ("lay_out", "problem", "words"), BROKEN, ids=lambda x: getattr(x, "__name__", "")
)
def test_both_name_a_broken_layout(lay_out, problem, words, tmp_path, fakes, shared_project):
    root = tmp_path / "cuda root"
    lay_out(root, fakes)
    doctor = Doctor("--no-gpu", "--cupti", root)
    assert doctor.failed == [problem]
    assert words in doctor.words(problem)
    assert doctor.checks["shadowed"]["evidence"] == f"because of {problem}"

    found = shared_project.configure(CUPTI_ROOT=root)
    assert (found["CUPTI_FOUND"], found["CUPTI_PROBLEM"]) == ("FALSE", problem)
    assert found["has_target"] == found["CUPTI_LIBRARY"] == found["CUPTI_API_VERSION"] == ""
    assert f"{problem}: " in shared_project.said
    assert words in shared_project.said
    assert "CUPTI_LIBRARY" not in shared_project.cache.read_text()


def accepted_by_both(root, project):
    doctor = Doctor("--no-gpu", "--cupti", root)
    found = project.configure(CUPTI_ROOT=root)
    assert doctor.failed == []
    assert found["CUPTI_FOUND"] == found["has_target"] == "TRUE", project.said
    assert doctor.used[0].samefile(found["CUPTI_LIBRARY"])
    header = Path(doctor.checks["header-only"]["evidence"])
    assert header.samefile(Path(found["CUPTI_INCLUDE_DIR"]) / "cupti.h")
    return found


@pytest.mark.parametrize(
    ("include", "library"),
    [
        ("targets/{arch}-linux/include", "targets/{arch}-linux/lib/libcupti.so.13"),
        ("extras/CUPTI/include", "extras/CUPTI/lib64/libcupti.so.13"),
        ("include", "lib/{arch}-linux-gnu/libcupti.so.13"),
        ("targets/{arch}-linux/include", "lib/libcupti.so.13"),
    ],
    ids=["apt", "runfile", "debian", "conda"],
)
def test_both_accept_each_kind_of_package(include, library, tmp_path, fakes, shared_project):
    put_header(tmp_path / include.format(arch="x86_64"))
    soname = tmp_path / library.format(arch="x86_64")
    put(soname.with_name("libcupti.so.2025.3.1"), fakes.cupti())
    soname.symlink_to("libcupti.so.2025.3.1")
    assert accepted_by_both(tmp_path, shared_project)["CUPTI_LIBRARY"] == str(soname)


def test_both_accept_the_real_toolkit(tmp_path):
    project = Project(tmp_path, "CXX")
    found = accepted_by_both(of_our_build("CUPTI_INCLUDE_DIR").parent, project)
    assert int(found["CUPTI_API_VERSION"]) >= 130000
    subprocess.run(["cmake", "--build", project.build], check=True, capture_output=True)


@pytest.mark.parametrize(("name", "version"), [("cu12", "26"), ("cu13", "130001")])
def test_both_accept_the_real_wheels(name, version, wheels, tmp_path, shared_project):
    (tmp_path / "lib/python3.12").mkdir(parents=True)
    (tmp_path / "lib/python3.12/site-packages").symlink_to(wheels / name)
    # crt/host_defines.h comes from the compiler, which may be a wheel too.
    shared_project.configure(CUPTI_ROOT=tmp_path, CMAKE_CUDA_COMPILER=of_our_build("WARPLENS_NVCC"))
    assert accepted_by_both(tmp_path, shared_project)["CUPTI_API_VERSION"] == version


def test_cmake_looks_behind_an_nvcc_that_is_a_script(tmp_path, fakes):
    library = fakes.installation(tmp_path / "cuda")
    nvcc = put(tmp_path / "bin/nvcc", f"#!/bin/sh\necho '#$ _HERE_={tmp_path}/cuda/bin' >&2\n")
    nvcc.chmod(0o755)
    found = Project(tmp_path / "project").configure(CMAKE_CUDA_COMPILER=nvcc)
    assert found["CUPTI_LIBRARY"] == str(library)


def test_both_name_a_stale_cache(tmp_path, fakes):
    project = Project(tmp_path / "project")
    library = fakes.installation(tmp_path / "cuda")
    assert project.configure(CUPTI_ROOT=tmp_path / "cuda", USE_CUPTI="ON")["CUPTI_FOUND"] == "TRUE"
    assert Doctor("--no-gpu", "--cmake-cache", project.cache).status("cache-contradiction") == "ok"

    library.unlink()
    doctor = Doctor("--no-gpu", "--cmake-cache", project.cache)
    assert doctor.failed == ["cache-contradiction"]
    assert f"`CUPTI_LIBRARY:FILEPATH={library}`" in doctor.words("cache-contradiction")
    found = project.configure()
    assert (found["CUPTI_PROBLEM"], found["has_target"]) == ("cache-contradiction", "")
    assert "delete CMakeCache.txt" in project.said
    assert "CUPTI_LIBRARY" not in project.cache.read_text()

    fakes.installation(tmp_path / "cuda")
    assert project.configure()["CUPTI_LIBRARY"] == str(library)
    library.write_text("damaged since")
    assert project.configure()["CUPTI_PROBLEM"] == "unloadable"

    # A path that the user gave is never replaced by another.
    fakes.installation(tmp_path / "cuda")
    assert project.configure(CUPTI_LIBRARY=tmp_path / "typo.so")["CUPTI_FOUND"] == "FALSE"


def test_required_makes_the_problem_fatal(tmp_path, shared_project):
    put_header(tmp_path / "include")
    shared_project.configure(CUPTI_ROOT=tmp_path, ARGUMENTS="REQUIRED")
    assert shared_project.result.returncode != 0
    assert "header-only: " in shared_project.said


def test_module_never_joins_two_installations(tmp_path, fakes, shared_project):
    put_header(tmp_path / "headers/include")
    put(tmp_path / "libraries" / LIBRARY, fakes.cupti())
    fakes.installation(tmp_path / "old", 12)
    whole = fakes.installation(tmp_path / "whole")
    hints = ";".join(str(tmp_path / name) for name in ("headers", "libraries", "old", "whole"))
    found = shared_project.configure(CUPTI_ROOT="", CUPTI_HINTS=hints, ARGUMENTS="13")
    assert found["CUPTI_LIBRARY"] == str(whole)
    assert found["CUPTI_INCLUDE_DIR"] == str(tmp_path / "whole/include")


def test_module_starts_the_program_but_calls_nothing(tmp_path, fakes, shared_project):
    fakes.installation(tmp_path / "cuda")
    crashing = shared_project.configure({"FAKE_load": "crash"}, CUPTI_ROOT=tmp_path / "cuda")
    assert crashing["CUPTI_PROBLEM"] == "unloadable"
    variables = {"FAKE_LOG": tmp_path / "log", "CUPTI_ROOT": tmp_path / "cuda"}
    assert shared_project.configure(variables, CUPTI_ROOT="")["CUPTI_FOUND"] == "TRUE"
    assert (tmp_path / "log").read_text() == "load\n"


def test_module_does_not_start_a_cross_compiled_program(tmp_path, fakes):
    fakes.installation(tmp_path / "cuda")
    cross = {"CMAKE_SYSTEM_NAME": "Linux", "CMAKE_C_COMPILER": shutil.which("cc")}
    project = Project(tmp_path / "project")
    found = project.configure({"FAKE_load": "crash"}, CUPTI_ROOT=tmp_path / "cuda", **cross)
    assert found["CUPTI_FOUND"] == "TRUE"

"""Fake installations of CUPTI and the driver, and the two tools that judge them."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from jsonschema import Draft202012Validator

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
BUILD = Path(os.environ.get("WARPLENS_BUILD_DIR") or ROOT / "build")
WARPLENS = BUILD / "bin/warplens"
SCHEMA = json.loads((ROOT / "schemas/doctor.schema.json").read_text())
IDS = SCHEMA["properties"]["checks"]["items"]["properties"]["id"]["enum"]
API_VERSIONS = {11: 18, 12: 26, 13: 130001}
HEADER = """#include <stdint.h>
#include <cupti_version.h>
typedef int CUptiResult;
#ifdef __cplusplus
extern "C"
#endif
CUptiResult cuptiGetVersion(uint32_t* version);
"""


def of_our_build(name):
    cache = (BUILD / "CMakeCache.txt").read_text()
    return Path(re.search(rf"^{name}:\w+=(.*)$", cache, re.MULTILINE)[1])


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def put_header(folder, major=13, api_version=None):
    put(folder / "cupti.h", HEADER)
    version = api_version or API_VERSIONS[major]
    put(folder / "cupti_version.h", f"#define CUPTI_API_VERSION {version}\n")


class Fakes:
    """Compiles each variant once."""

    def __init__(self, folder):
        self.folder = folder

    def library(self, source, soname, *flags):
        built = self.folder / re.sub(r"\W", "_", " ".join([soname, *flags]))[-200:]
        if not built.exists():
            link = ["-shared", "-fPIC", f"-Wl,-soname,{soname}", "-o", built]
            subprocess.run(["cc", *flags, HERE / source, *link, "-ldl"], check=True)
        return built.read_bytes()

    def cupti(self, major=13, *defines):
        flags = [f"-D{define}" for define in (f"API_VERSION={API_VERSIONS[major]}", *defines)]
        return self.library("fake_cupti.c", f"libcupti.so.{major}", *flags)

    def installation(self, root, major=13, *defines):
        put_header(root / "include", major)
        return put(root / f"lib/libcupti.so.{major}", self.cupti(major, *defines))

    def driver(self, folder, release="580.65.06"):
        """The functions that only the runtime looks up are there, and are never called."""
        table = (ROOT / "src/runtime/driver.h").read_text()
        played = (HERE / "fake_driver.c").read_text()
        include = f"-I{of_our_build('CUPTI_INCLUDE_DIR')}"
        toolkit = f"-I{of_our_build('WARPLENS_NVCC').resolve().parents[1] / 'include'}"
        rest = self.folder / "rest.c"
        if not rest.exists():
            names = [
                name for name in re.findall(r"X\((cu\w+)\)", table) if f" {name}(" not in played
            ]
            alias = '#define TEXT(name) #name\n#define ALIAS(name) __asm__(".globl " TEXT(name) '
            alias += '"\\n.set " TEXT(name) ", unused");\n'
            lines = "".join(f"ALIAS({name})\n" for name in names)
            rest.write_text(
                f"#include <cuda.h>\nint unused(void) {{ return 801; }}\n{alias}{lines}"
            )
        content = self.library("fake_driver.c", "libcuda.so.1", include, toolkit, str(rest))
        put(folder / f"libcuda.so.{release}", content)
        (folder / "libcuda.so.1").symlink_to(f"libcuda.so.{release}")
        return folder


def program_needing(library, path, *flags):
    source = put(
        path.with_suffix(".c"), "int cuptiGetVersion(); int main() { cuptiGetVersion(0); }"
    )
    subprocess.run(["cc", source, library, *flags, "-o", path], check=True)
    return path


def environment(**more):
    """The real nvdisasm is slow to start, so only its own test has it."""
    kept = {"PATH": os.environ["PATH"], "WARPLENS_NVDISASM": str(HERE / "fake_nvdisasm.sh")}
    return kept | {name: str(value) for name, value in more.items()}


def run(*words, program=WARPLENS, **variables):
    return subprocess.run(
        [program, "doctor", *words],
        env=environment(**variables),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
        check=False,
    )


class Doctor:
    """One run of `doctor --json`, checked for all that every report must satisfy."""

    def __init__(self, *words, **variables):
        result = run("--json", *words, **variables)
        assert result.stderr == ""
        self.report = json.loads(result.stdout)
        Draft202012Validator(SCHEMA).validate(self.report)
        assert [check["id"] for check in self.report["checks"]] == IDS
        self.checks = {check["id"]: check for check in self.report["checks"]}
        for check in self.checks.values():
            assert bool(check["remedy"]) == (check["status"] in ("warn", "fail")), check
        self.failed = [name for name in IDS if self.status(name) == "fail"]
        assert (result.returncode, self.report["ok"]) == ((1, False) if self.failed else (0, True))
        self.copies = {Path(copy["path"]): copy for copy in self.report["candidates"]}
        self.used = [path for path, copy in self.copies.items() if copy["used"]]

    def status(self, name):
        return self.checks[name]["status"]

    def words(self, name):
        return "{evidence}; {remedy}".format(**self.checks[name])


PROJECT = """cmake_minimum_required(VERSION 3.18)
project(user ${LANGUAGE})
find_package(CUPTI ${ARGUMENTS})
if(TARGET CUPTI::cupti)
  set(has_target TRUE)
  add_executable(user ${SOURCE})
  target_link_libraries(user CUPTI::cupti)
endif()
foreach(name has_target CUPTI_FOUND CUPTI_PROBLEM CUPTI_LIBRARY CUPTI_INCLUDE_DIR CUPTI_API_VERSION)
  message(STATUS "result ${name}=${${name}}")
endforeach()
"""


class Project:
    """Somebody's project that uses the module. Its build folder lasts between configures."""

    def __init__(self, folder, language="C"):
        self.folder, self.build = folder, folder / "build"
        self.cache = self.build / "CMakeCache.txt"
        source = "user.c" if language == "C" else "user.cpp"
        put(folder / source, "#include <cupti.h>\nint main() { return CUPTI_API_VERSION < 13; }\n")
        text = PROJECT.replace("${LANGUAGE}", language).replace("${SOURCE}", source)
        put(folder / "CMakeLists.txt", text)
        shutil.copy(ROOT / "cmake/FindCUPTI.cmake", folder)

    def configure(self, variables=None, **definitions):
        definitions = {"CMAKE_MODULE_PATH": self.folder, "ARGUMENTS": "", **definitions}
        words = [f"-D{name}={value}" for name, value in definitions.items()]
        self.result = subprocess.run(
            ["cmake", "-GNinja", "-S", self.folder, "-B", self.build, *words],
            env=environment(**variables or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        self.said = " ".join(self.result.stdout.split())
        return dict(re.findall(r"^-- result (\w+)=(.*)$", self.result.stdout, re.MULTILINE))

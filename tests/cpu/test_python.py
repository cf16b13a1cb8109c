"""Regions and `warplens.read`, through the real package and runtime."""

import json
import signal

import pytest

from bench import product
from tests.cpu.python_runs import Runs

RECORDED = product.ROOT / "examples/recorded/block_sum.wlt"
TESTDATA = product.ROOT / "src/trace/testdata"


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path)


def test_first_region_may_start_cuda_and_raises_its_finding(runs):
    runs.script("""
        with pytest.raises(warplens.CheckError, match="two stores") as caught:
            with warplens.check():
                gpu.launch("racy")
        assert [finding["kernel"] for finding in caught.value.report["findings"]] == ["racy"]
    """)
    assert list(runs.work.iterdir()) == list(runs.temporary.iterdir()) == []


def test_between_regions_launches_are_native_silent_and_leave_nothing(runs):
    output = runs.script("""
        warplens.init()
        racy, clean = gpu.load("racy"), gpu.load("clean")
        gpu.launch(racy)
        with warplens.check() as first:
            gpu.launch(clean)
        for _ in range(100):
            gpu.launch(racy)
            gpu.launch(clean)
        with warplens.check(raises=False) as second:
            gpu.launch(racy)
            gpu.launch(clean)
        gpu.synchronize()
        assert (first.status, first.report["summary"]["launches"]) == (0, 1)
        assert (second.status, second.report["summary"]["launches"]) == (1, 2)
        assert gpu.runs_with_probes() == 3
    """)
    assert output == ""
    assert list(runs.work.iterdir()) == list(runs.temporary.iterdir()) == []


def test_many_regions_rewrite_once_and_keep_no_thread_or_descriptor(runs):
    runs.script("""
        def held():
            return [len(os.listdir(f"/proc/self/{name}")) for name in ("fd", "task")]
        counts = []
        for _ in range(40):
            with warplens.check():
                kernel = kernel if counts else gpu.load("clean")
                gpu.launch(kernel)
            counts.append(held())
        assert gpu.rewrites() == 1
        assert all(late <= early + 6 for early, late in zip(counts[0], counts[-1])), counts
    """)


def test_regions_have_their_own_settings_and_overwrite_nothing(runs):
    runs.script("""
        warplens.init()
        racy, clean = gpu.load("racy"), gpu.load("clean")
        paths = []
        for _ in range(3):
            with warplens.trace("reg_trace", output_dir="out", kernel_filters=["racy"]) as traced:
                gpu.launch(racy)
                gpu.launch(clean)
            paths += traced.paths
            with warplens.check(kernel_filters="clean") as checked:
                gpu.launch(racy)
                gpu.launch(clean)
            assert checked.report["skipped"][0]["count"] == 1
        assert len(set(paths)) == 3 and all("racy" in path.name for path in paths)
        assert [len(list(warplens.read(path))) for path in paths] == [20] * 3
        with warplens.trace("reg_trace", output_dir="wlt", trace_format="wlt") as traced:
            gpu.launch(clean)
        assert [path.suffix for path in traced.paths] == [".wlt"]
    """)


def test_reused_handle_is_not_taken_for_the_kernel_that_had_it(runs):
    runs.script("""
        with warplens.check():
            clean = gpu.load("clean")
            gpu.launch(clean)
        gpu.unload(clean)
        racy = gpu.load("racy")
        assert racy == clean
        with pytest.raises(warplens.CheckError, match="two stores"), warplens.check():
            gpu.launch(racy)
    """)


def test_leaving_waits_for_the_launches(runs):
    runs.script("""
        import threading
        with warplens.trace("reg_trace") as traced:
            gpu.launch("waiter")
            threading.Timer(0.5, gpu.release_waiter).start()
        assert len(list(warplens.read(traced.paths[0]))) == 20
    """)


def test_launches_of_other_threads_across_the_edges_are_whole(runs):
    runs.script("""
        import threading
        warplens.init()
        clean, done = gpu.load("clean"), threading.Event()
        def work():
            while not done.is_set():
                gpu.launch(clean)
                gpu.synchronize()
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        checked = 0
        for _ in range(20):
            with warplens.check() as region:
                gpu.launch(clean)
            checked += region.report["summary"]["launches"]
        done.set()
        thread.join()
        assert checked == gpu.runs_with_probes() >= 20
    """)


@pytest.mark.parametrize(
    ("body", "options", "reason"),
    [
        ("pass", "", "launched no kernel"),
        ("gpu.launch('clean')", "kernel_filters='other'", "filters"),
        ("gpu.launch('clean'); gpu.launch('unrewritable')", "", "without probes"),
        ("gpu.launch('faulter')", "", "ILLEGAL_ADDRESS"),
    ],
)
def test_what_was_not_checked_is_not_clean(runs, body, options, reason):
    runs.script(f"""
        with pytest.raises(warplens.CheckError, match="{reason}"), warplens.check({options}):
            {body}
    """)


def test_unchecked_can_be_allowed_but_findings_cannot(runs):
    runs.script("""
        with warplens.check(allow_unchecked=True) as region:
            gpu.launch("unrewritable")
        assert region.status == 3 and region.unchecked
        with pytest.raises(warplens.CheckError), warplens.check(allow_unchecked=True):
            gpu.launch("racy")
    """)


def test_variable_cannot_hide_a_race(runs):
    script = """
        with pytest.raises(warplens.CheckError, match="two stores"), warplens.check():
            gpu.launch("racy")
    """
    runs.script(script, KERNEL_FILTERS="other", WARPLENS_SKIP="5")


def test_graph_is_checked_only_in_the_region_that_instantiated_it(runs):
    runs.script("""
        warplens.init()
        racy, clean = gpu.load("racy"), gpu.load("clean")
        before = gpu.instantiate(racy)
        with pytest.raises(warplens.CheckError, match="two stores"), warplens.check():
            inside = gpu.instantiate(racy)
            gpu.replay(inside)
        gpu.replay(inside)
        gpu.synchronize()
        assert gpu.runs_with_probes() == 1
        for graph in (before, inside):
            with warplens.check(raises=False) as region:
                gpu.launch(clean)
                gpu.replay(graph)
            assert region.status == 3 and "instantiated before" in region.text, region.text
        gpu.set_kernel(inside, clean)
        gpu.replay(inside)
        assert gpu.synchronize() == 0 and gpu.runs_with_probes() == 3
        gpu.destroy(inside)
    """)


def test_too_early_says_what_to_do(runs):
    runs.script("""
        gpu.start()
        with pytest.raises(warplens.Error, match=r"call warplens.init\\(\\) before"):
            with warplens.check():
                sys.exit("the block ran")
    """)
    assert list(runs.temporary.iterdir()) == []


def test_failed_start_is_an_error_in_this_region_and_the_next(runs):
    script = """
        for _ in range(2):
            with pytest.raises(warplens.Error, match="could not start.*CUPTI"):
                with warplens.check(allow_no_kernel=True):
                    gpu.launch("racy")
    """
    runs.script(script, WARPLENS_CUPTI="/absent/libcupti.so")


def test_library_that_the_driver_never_loaded_is_an_error(runs):
    runs.script("""
        with pytest.raises(warplens.Error, match="without loading warplens"):
            with warplens.check(allow_no_kernel=True):
                os.unsetenv("CUDA_INJECTION64_PATH")
                gpu.launch("racy")
    """)


def test_nested_region_is_refused_and_the_outer_goes_on(runs):
    runs.script("""
        with warplens.check(raises=False) as outer:
            for inner in (warplens.check(), warplens.trace("reg_trace"), outer):
                with pytest.raises(warplens.Error, match="already open"), inner:
                    pass
            gpu.launch("racy")
        assert outer.status == 1
    """)


def test_region_under_the_command_is_refused(runs):
    command = ["-m", "warplens", "trace", "--", "python3", "-c", "import warplens; warplens.init()"]
    finished = runs.python(*command)
    assert finished.status == 1
    assert "already covers this whole process" in finished.output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("kernel_filter='a'", "no option 'kernel_filter'; choose from .*kernel_filters"),
        ("memory='local'", "--memory"),
        ("ctas='0'", "no option"),
        ("kernel_filters=[]", "is empty"),
        ("suppress='absent.txt'", "absent.txt"),
    ],
)
def test_bad_option_is_refused_before_the_block(runs, options, message):
    runs.script(f"""
        with pytest.raises(warplens.Error, match="{message}"), warplens.check({options}):
            sys.exit("the block ran")
    """)


def test_blocks_own_exception_goes_on_and_the_finding_is_printed(runs):
    output = runs.script("""
        with pytest.raises(KeyError), warplens.check():
            gpu.launch("racy")
            raise KeyError
    """)
    assert "two stores" in output


def test_fork_inside_a_region(runs):
    runs.script("""
        with warplens.check() as region:
            if child := os.fork():
                assert os.wait()[1] == 0  # It has left the block, which ended nothing.
                gpu.launch("clean")
        if not child:
            os._exit(0)
        assert region.report["summary"]["launches"] == 1
    """)
    runs.script("""
        with warplens.check(raises=False, allow_no_kernel=True) as region:
            if os.fork() == 0:
                gpu.launch("racy")
                os._exit(0)
            os.wait()
        assert region.status == 3 and "forked" in region.text

        with warplens.check(raises=False, allow_no_kernel=True) as region:
            if os.fork() == 0:
                warplens.init()
                gpu.launch("racy")
                os._exit(0)
            os.wait()
        assert region.status == 3 and "forked" in region.text

        with warplens.check():
            gpu.launch("clean")
            if os.fork() == 0:
                with pytest.raises(warplens.Error, match="spawn"):
                    warplens.init()
                os._exit(0)
            assert os.wait()[1] == 0
    """)


def test_children_are_left_alone_and_can_use_warplens_themselves(runs):
    runs.script("""
        import subprocess
        def child(text, *before):
            code = "import os, warplens, fake_gpu as gpu\\n" + text
            subprocess.run([*before, sys.executable, "-c", code], check=True)
        warplens.init()
        child("gpu.launch('racy'); gpu.synchronize(); assert gpu.runs_with_probes() == 0")
        child("with warplens.check(): gpu.launch('clean')")
        assert os.listdir() == []
        tracer = [sys.executable, "-m", "warplens", "trace", "--"]
        child("assert 'WARPLENS_REGIONS' not in os.environ", *tracer)
        gpu.start()
        child("assert 'CUDA_INJECTION64_PATH' not in os.environ")
    """)


def test_hang_is_explained_and_ends_the_process(runs):
    script = """
        with warplens.check():
            gpu.launch("racy")
            gpu.launch("waiter")
    """
    output = runs.script(script, status=-signal.SIGTERM)
    assert "nobody sets the flag" in output
    (folder,) = runs.temporary.iterdir()
    assert f"`warplens results {folder}`" in output
    shown = runs.python("-m", "warplens", "results", folder, "-o", "out.json", "-f", "json")
    findings = json.loads((runs.work / "out.json").read_text())["findings"]
    assert (shown.status, {finding["kernel"] for finding in findings}) == (1, {"racy", "waiter"})


def test_import_and_read_load_no_library_and_set_no_variable(runs):
    code = f"""import os, warplens
assert next(warplens.read({str(RECORDED)!r}))["type"] == "reg_trace"
assert "libwarplens" not in open("/proc/self/maps").read()
assert os.system("test -z $CUDA_INJECTION64_PATH") == 0"""
    finished = runs.python("-c", code)
    assert finished.status == 0, finished.describe()


def test_read_gives_every_record_of_each_format(runs):
    lines = [json.loads(line) for line in (TESTDATA / "v1.ndjson").read_text().splitlines()]
    expected = [(line["type"], line["warp"]) for line in lines[1:]]
    runs.script(f"""
        for name, copies in (("v1.ndjson", 1), ("v1.wlt", 4)):
            records = warplens.read({str(TESTDATA)!r} + "/" + name, allow_incomplete=True)
            assert [(record["type"], record["warp"]) for record in records] == {expected} * copies
        records = list(warplens.read({str(RECORDED)!r}, where="warp=3", source=True))
        assert {{record["warp"] for record in records}} == {{3}}
        assert records[0]["source_file"].endswith(".cu")
    """)


def test_read_surfaces_errors_cuts_and_native_launches(runs):
    (runs.work / "cut.wlt").write_bytes(RECORDED.read_bytes()[:-10])
    (runs.work / "-bad.ndjson").write_text("not json\n{}\n")
    runs.script("""
        records = []
        with pytest.raises(warplens.IncompleteTraceError, match="incomplete"):
            records.extend(warplens.read("cut.wlt"))
        assert records and records == list(warplens.read("cut.wlt", allow_incomplete=True))
        for name in ("-bad.ndjson", "absent.wlt"):
            with pytest.raises(warplens.Error, match=name):
                list(warplens.read(name))
        with warplens.trace("reg_trace") as traced:
            gpu.launch("unrewritable")
        with pytest.raises(warplens.IncompleteTraceError, match="native"):
            list(warplens.read(traced.paths[0]))
    """)


def test_abandoned_reader_leaves_no_process(runs):
    runs.script(f"""
        for record in warplens.read({str(RECORDED)!r}):
            assert os.waitpid(-1, os.WNOHANG) == (0, 0)
            break
        with pytest.raises(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
    """)

"""The HTML report, as headless Chromium shows it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from bench.product import ROOT

# With this variable set, as in .ci/run, a missing browser is a failure.
REQUIRED = bool(os.environ.get("WARPLENS_TEST_BROWSER"))
CHROMIUM = os.environ.get("WARPLENS_TEST_BROWSER") or shutil.which("chromium")
TILES = ROOT / "examples/recorded/tiles_racy.wlt"
RACES = sorted((ROOT / "tests/recorded/races").glob("*_buggy.wlt"))
HANGS = sorted((ROOT / "tests/recorded/hangs").glob("*_buggy.wlt"))
MARKUP = "</script><!--<script><img src=x onerror=alert(1)>&amp;\"'\u2028{{data}}<b>bold</b>"


@pytest.fixture(scope="module")
def browser():
    if not REQUIRED:
        pytest.importorskip("playwright", reason="needs `scripts/setup.sh browser`")
        if not CHROMIUM:
            pytest.skip("needs `scripts/setup.sh browser`")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which(CHROMIUM) or CHROMIUM)


@pytest.fixture
def page(browser):
    """Whatever the test does, the page may not fail, ask for anything or open a dialog."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], offline=True)
    context.set_default_timeout(120_000)
    page, troubles = context.new_page(), []
    page.on("pageerror", troubles.append)
    page.on("console", troubles.append)
    page.on("dialog", lambda dialog: (troubles.append(dialog), dialog.dismiss()))
    page.on("request", lambda sent: sent.is_navigation_request() or troubles.append(sent))
    yield page
    context.close()
    assert troubles == []


def warplens(*words):
    program = Path(os.environ["WARPLENS_BUILD_DIR"]).resolve() / "bin/warplens"
    finished = subprocess.run([program, *words], cwd=ROOT, capture_output=True, check=False)
    assert finished.returncode in (0, 1, 3, 4), finished.stderr
    return finished.stdout


def findings_of(trace, analysis="data-race"):
    return json.loads(warplens("analyze", analysis, "-f", "json", trace))


@pytest.fixture
def show(page, tmp_path):
    def run(report, address=""):
        saved, output = tmp_path / "findings.json", tmp_path / "report.html"
        saved.write_text(json.dumps(report))
        warplens("report", saved, "-o", output)
        output.read_bytes().decode()
        page.goto("about:blank")
        page.goto(output.as_uri() + address)
        settle(page)

    return run


def settle(page):
    """Arrows are drawn once the boxes are laid out."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def count(page, selector):
    return page.locator(selector).count()


def many(number):
    report = findings_of(TILES)
    (race,) = report["findings"]
    report["findings"] = [
        race | {"kernel": f"kernel_{n}_", "severity": "error" if n <= 990 else "warning"}
        for n in range(1, number + 1)
    ]
    return report


def test_tma_race_has_source_sass_and_a_timeline(page, tmp_path):
    warplens("analyze", "data-race", "-o", tmp_path / "tiles.html", TILES)
    page.goto((tmp_path / "tiles.html").as_uri())
    settle(page)
    assert "1 error in 1 launch of 1 kernel" in page.text_content("#verdict")
    assert page.text_content("#kernel") == "tiles_racy"
    copy_line, write_line = texts(page, ".side > .source .here td")
    assert "ptx::cp_async_bulk(" in copy_line
    assert "tile[threadIdx.x] =" in write_line
    assert [line.split()[0] for line in texts(page, ".sass .here td")] == ["UBLKCP.G.S", "STS"]
    assert count(page, ".sass tr") == 22
    assert texts(page, ".lane b") == ["Warp 0", "TMA read", "Warp 1"]
    assert "cp.async.bulk.wait_group.read" in page.text_content(".box.missing")
    assert count(page, ".timeline g.orders") > 0
    assert count(page, ".timeline g.lacks .head") == 1


def test_barrier_race_shows_the_barrier_above_and_the_gap_between(page, show):
    show(findings_of(ROOT / "tests/recorded/races/war_tile_loop_buggy.wlt"))
    tops = lambda boxes: [box.bounding_box()["y"] for box in boxes.all()]  # noqa: E731
    barriers = tops(page.locator(".timeline .box", has_text="barrier 0"))
    first, second = sorted(tops(page.locator(".box.access")))
    (missing,) = tops(page.locator(".box.missing"))
    assert min(barriers) < first < missing < second
    assert "__syncthreads()" in page.text_content(".box.missing")


def test_mbarrier_hang_has_a_graph_and_a_map(page, show):
    report = findings_of(ROOT / "tests/recorded/hangs/hang_arrive_count_buggy.wlt", "deadlock")
    show(report)
    assert "HUNG" in page.text_content("#verdict")
    assert "Too few arrive" in page.text_content(".wait.root")
    assert "mbarrier 0x" in page.text_content(".wait.root")
    assert page.text_content("#observations pre") == report["observations"]
    waiting = report["findings"][0]["hang"]["warps"]
    cells = page.locator(".map tr").nth(1).locator("td").all()
    assert [warp for warp, cell in enumerate(cells) if count(cell, ".error")] == waiting


def test_circular_wait_has_an_arrow_each_way(page, show):
    show(findings_of(ROOT / "tests/recorded/hangs/hang_circular_buggy.wlt", "deadlock"))
    assert count(page, ".wait.root") == 2
    assert count(page, ".wait-graph g.plain") == count(page, ".wait-graph g.lacks") == 2


OVERLAPS = """() => {
  const all = [...document.querySelectorAll(".diagram .box")].map(b => b.getBoundingClientRect());
  return all.filter((a, i) => all.slice(0, i).some(b =>
    a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)).length;
}"""


def test_every_recorded_finding_is_drawn_whole_in_a_narrow_window(page, show):
    reports = [findings_of(trace) for trace in RACES]
    reports += [findings_of(trace, "deadlock") for trace in HANGS]
    findings = [finding for report in reports for finding in report["findings"]]
    assert len(findings) >= len(reports)
    page.set_viewport_size({"width": 400, "height": 800})
    show({"findings": findings, "unchecked": []})
    for finding in findings:
        settle(page)
        evidence = finding["evidence"]
        if timeline := evidence["timeline"]:
            assert count(page, ".timeline .box:not(.missing)") == len(timeline["events"])
            assert count(page, ".timeline g:has(.head)") == len(timeline["edges"])
        else:
            assert count(page, ".waiters") == len(evidence["wait_graph"]["waiters"])
            assert count(page, ".map tr") == 1 + len(evidence["warp_map"]["groups"])
        assert page.evaluate(OVERLAPS) == 0, finding["kernel"]
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        assert not {"undefined", "null", "NaN"} & set(page.inner_text("#detail").split())
        page.keyboard.press("j")


def test_only_a_whole_clean_check_looks_clean(page, show):
    clean = findings_of(ROOT / "examples/recorded/tiles_fixed.wlt")
    show(clean)
    assert "Clean: no races" in page.text_content("#verdict.clean")
    for key, entry in [
        ("unchecked", {"kernel": "k", "reason": "it ran natively", "count": 2}),
        ("skipped", {"reason": "global memory", "count": 2}),
    ]:
        show(clean | {key: [entry]})
        assert count(page, "#verdict.warning") == 1
        assert entry["reason"] in page.inner_text(f"#{key}")
    for change in ({"launches": 0}, {"command_status": 3}):
        show(clean | {"summary": clean["summary"] | change})
        assert count(page, "#verdict.warning") == 1
        assert "clean" not in page.inner_text("#verdict").lower()


def test_findings_saved_without_evidence_show_the_rest(page, show):
    show(json.loads((ROOT / "src/report/testdata/v1.json").read_text()), "#finding-2")
    assert texts(page, ".sass td") == ["UTMALDG.2D [UR8], [UR4] ;", "LDS R0, [R2] ;"]
    assert "could not be read" in page.inner_text("#sides")
    assert count(page, "#timeline") == 0


def test_navigation_by_address_mouse_and_keys(page, show):
    def expect(number):
        page.wait_for_selector(f"#kernel:text-is('kernel_{number}_')")
        assert page.url.endswith(f"#finding-{number}")
        assert f"kernel_{number}_" in page.text_content("#list [aria-current]")

    show(many(5), "#finding-3")
    expect(3)
    page.click("#list a >> nth=0")
    expect(1)
    for key, number in [("k", 1), ("j", 2), ("ArrowDown", 3), ("j", 4), ("ArrowUp", 3), ("k", 2)]:
        page.keyboard.press(key)
        expect(number)
    page.go_back()
    expect(3)
    page.keyboard.press("/")
    page.keyboard.type("KERNEL_5 tma_race.cu")
    expect(5)
    assert page.text_content("#tally") == "1 match"
    page.evaluate("location.hash = '#finding-2'")
    expect(2)
    assert page.text_content("#tally") == "5 findings"
    show(many(5), "#finding-99")
    assert page.text_content("#kernel") == "kernel_1_"


def test_a_thousand_findings_make_a_small_page(page, show):
    show(many(1000), "#finding-1000")
    assert page.text_content("#kernel") == "kernel_1000_"
    assert page.text_content("#tally") == "801-1000 of 1,000 findings"
    assert count(page, ".timeline") == 1
    assert count(page, "*") < 2000
    page.click("#previous-page")
    page.click("#list a >> nth=0")
    page.wait_for_selector("#kernel:text-is('kernel_601_')")
    page.keyboard.press("k")
    assert page.text_content("#tally") == "401-600 of 1,000 findings"
    page.select_option("#severity", "warning")
    assert count(page, "#list a") == 10
    page.fill("#filter", "absent")
    assert page.text_content("#tally") == "0 matches"


def with_additions(report, text):
    return report | {
        "command": text,
        "reproduction": {
            "reproduced": True,
            "method": "reproduce",
            "delay": text,
            "points": [],
            "with_delay": {"failures": 9, "trials": 10},
            "without_delay": {"failures": 0, "trials": 20},
            "replay_command": text,
            "note": text,
        },
        "model_opinion": {"model": text, "text": text, "warnings": [text], "failure": ""},
    }


def test_replay_command_is_copied_and_the_opinion_comes_last(page, show):
    command = "warplens replay 'a b.json' -- ./app"
    show(with_additions(findings_of(TILES), command))
    assert "9 of 10 runs" in page.inner_text("#reproduction")
    page.click("#copy")
    page.wait_for_selector("#copy:text-is('Copied')")
    assert page.evaluate("navigator.clipboard.readText()") == command
    assert "model's opinion" in page.text_content("body > :last-child h2")


def test_markup_stays_text(page, show, tmp_path):
    source = tmp_path / "<b>&.cu"
    source.write_bytes(b"\xff\xc3 " + MARKUP.encode() + b"\r\n")
    report = findings_of(TILES)
    hang = findings_of(ROOT / "tests/recorded/hangs/hang_circular_buggy.wlt", "deadlock")
    report["findings"].append(hang["findings"][0])
    report["unchecked"] = [{"kernel": "", "reason": "", "count": 1}]
    free_text = {"kernel", "message", "advice", "sass", "label", "action", "object", "reason"}

    def spoil(value):
        if isinstance(value, list):
            return [spoil(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "file" in value:
            return value | {"file": str(source), "line": 1}
        return {key: MARKUP if key in free_text else spoil(item) for key, item in value.items()}

    for address in ("#finding-1", "#finding-2"):
        show(with_additions(spoil(report), MARKUP), address)
        for selector in (
            "#kernel",
            "#message",
            "#list .mono",
            ".sass td",
            "#replay",
            "#opinion pre",
        ):
            assert page.text_content(selector) == MARKUP
        assert page.text_content(".source td") == "\ufffd\ufffd " + MARKUP
        assert page.text_content(".side > p") == f"{source}:1"
        assert (count(page, "script"), count(page, "img"), count(page, "b:text-is('bold')")) == (
            2,
            0,
            0,
        )


CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map(c => c / 255)
    .map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
    .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
  const ground = (e) => getComputedStyle(e).backgroundColor.startsWith("rgba")
    ? ground(e.parentElement) : light(getComputedStyle(e).backgroundColor);
  const ratios = [...document.body.querySelectorAll("*")]
    .map(e => light(getComputedStyle(e).color) / ground(e));
  return [ground(document.body), Math.min(...ratios.map(r => Math.max(r, 1 / r)))];
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_the_contrast_that_wcag_asks_for(page, show, scheme):
    page.emulate_media(color_scheme=scheme)
    hang = findings_of(ROOT / "tests/recorded/hangs/hang_circular_buggy.wlt", "deadlock")
    for report in (with_additions(many(2), "text"), hang):
        show(report)
        background, lowest = page.evaluate(CONTRAST)
        assert (background > 0.5) == (scheme == "light")
        assert lowest >= 4.5


def test_the_page_is_not_in_the_injected_library():
    build, sign = Path(os.environ["WARPLENS_BUILD_DIR"]), b"Content-Security-Policy"
    assert sign in (build / "bin/warplens").read_bytes()
    assert sign not in (build / "lib/libwarplens.so").read_bytes()

"""Clicks through every page in headless Chromium. Any console error fails the test."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

GAUNTLET = Path("tools/cli/gauntlet_matrix").absolute()
PAGES = ("overview", "compatibility", "history", "performance", "commits", "coverage")
OTHER_PAGES = ("changes", "search", "runners")
HOSTILE = "</script><img src=x onerror=alert(1)>|`*&#?"


def gauntlet(*arguments: object) -> None:
    subprocess.run([GAUNTLET, *map(str, arguments)], check=True)


class Browser:
    def __init__(self, driver: Any) -> None:
        self.driver = driver

    def settle(self) -> None:
        shown = "return document.querySelector('main').dataset.shown === location.hash"
        WebDriverWait(self.driver, 60, 0.02).until(lambda driver: driver.execute_script(shown))

    def open(self, address: str, width: int = 1280) -> None:
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.driver.get("about:blank")
        self.driver.get(address)
        self.settle()

    def all(self, selector: str) -> list[Any]:
        return self.driver.find_elements("css selector", selector)

    def text(self, selector: str = "main") -> str:
        return " ".join(self.all(selector)[0].get_attribute("innerText").split())

    def click(self, selector: str) -> None:
        self.all(selector)[0].click()
        self.settle()

    def follow(self, text: str) -> None:
        self.driver.find_element("link text", text).click()
        self.settle()

    def choose(self, control: str, value: str) -> None:
        Select(self.all(f"[id='control-{control}']")[0]).select_by_value(value)
        self.settle()

    def press(self, *keys: str) -> None:
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()
        self.settle()


@pytest.fixture(scope="session")
def driver() -> Iterator[Any]:
    options = webdriver.ChromeOptions()
    for flag in ("headless=new", "no-sandbox", "disable-gpu", "disable-dev-shm-usage"):
        options.add_argument(f"--{flag}")
    # No name resolves, so a page that needed another host would fail.
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    # Chromium's sockets need a path shorter than that of Bazel's folder for the test.
    home = tempfile.mkdtemp(dir="/tmp")
    service = Service(
        "/usr/bin/chromedriver", env={"HOME": home, "TMPDIR": home, "PATH": "/usr/bin:/bin"}
    )
    chromium = webdriver.Chrome(service=service, options=options)
    yield chromium
    chromium.quit()
    shutil.rmtree(home, ignore_errors=True)


@pytest.fixture
def browser(driver: Any) -> Iterator[Browser]:
    yield Browser(driver)
    assert driver.get_log("browser") == []


@pytest.fixture(scope="session")
def store(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("store") / "results.db"
    subprocess.run(["dashboards/bench/make_store", path, "14", "6"], check=True)
    return path


def report(store: Path) -> str:
    gauntlet("report", "--store", store, "--out", store.parent / "site")
    return (store.parent / "site/index.html").as_uri()


@contextmanager
def serving(store: Path) -> Iterator[str]:
    command = [str(GAUNTLET), "serve", "--port", "0", "--store", str(store)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout is not None
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


@pytest.fixture(scope="session", params=["static", "live"])
def site(request: pytest.FixtureRequest, store: Path) -> Iterator[str]:
    if request.param == "static":
        yield report(store)
        return
    with serving(store) as address:
        yield address


def test_overview_leads_to_one_result(browser: Browser, site: str) -> None:
    browser.open(site)
    tiles = browser.text(".tiles")
    for tile in ("4 newly broke", "2 slowed", "32 went missing", "2 still failing", "4 fixed"):
        assert tile in tiles
    assert len(browser.all("#broke .cause")) == 1
    assert "gpu=h100 cudagraph=on quant=fp8-row" in browser.text("#broke summary")
    assert "gone quiet" in browser.text("#runners tbody tr")
    browser.click("#broke li a")
    for fact in ("on the second replay", "NVIDIA H100", "--set quant=fp8-row", "Seed"):
        assert fact in browser.text()
    browser.click(".page-head a")
    assert len(browser.all("tbody tr")) == 6


def test_a_narrow_grid_keeps_each_dagger_beside_a_badge(browser: Browser, site: str) -> None:
    browser.open(site + "#/compatibility", width=400)
    daggers = browser.all(".box [title^='With a fallback']")
    assert daggers
    for dagger in daggers:
        badge = dagger.find_element("xpath", "preceding-sibling::*[1]")
        assert dagger.location["x"] > badge.location["x"]


def test_compatibility_keeps_its_state_in_the_address(browser: Browser, site: str) -> None:
    browser.open(site + "#/compatibility")
    browser.choose("columns", "quant")
    grid = browser.text(".grid")
    for look in (
        "✓ ran",
        "◐ emulated",
        "◆ interpreted",
        "◈ partly interpreted",
        "◇ compiled",
        "⊘ refused",
        "⚑ waived",
        "◷ stale",
        "✕ failed",
    ):
        assert look in grid
    browser.choose("is.cudagraph", "off")
    browser.click("#box-h100-fp8-row")
    browser.open(browser.driver.current_url)
    assert browser.text("#box-h100-fp8-row") == "✓ ran 4"
    browser.click("#export summary")
    assert "| h100 | ✓ ran | ✓ ran | ✓ ran | ✓ ran † | 580.0 (generated) | 2" in browser.text(
        "#export pre"
    )
    browser.click("[data-reveal] a")
    assert "Latency" in browser.text("thead")


def test_history_has_first_bad_commits_flakes_and_waivers(browser: Browser, site: str) -> None:
    browser.open(site + "#/history")
    assert "first bad" in browser.text(".runs tbody tr")
    assert "2099-01-01" in browser.text()
    browser.all("#control-find")[0].send_keys("case_4", Keys.ENTER)
    browser.settle()
    assert "case_1" not in browser.text(".runs")
    browser.click("a.square.flaky")
    assert "Attempts" in browser.text()


def test_performance_in_each_view(browser: Browser, site: str) -> None:
    browser.open(site)
    browser.click("#slowed li a")
    assert len(browser.all(".chart")) == 4
    assert browser.all(".step-label")[0].text.startswith("▲")
    browser.click("#view-accuracy")
    assert {label.text for label in browser.all(".chart g text")} == {
        "none",
        "int8-dynamic",
        "fp8-row",
        "nvfp4",
    }
    browser.click("#view-compare")
    browser.choose("a.gpu", "cpu")
    browser.choose("b.gpu", "h100")
    assert len(browser.all("tbody tr")) == 32
    assert "▼ 95" in browser.text("tbody tr")


def test_coverage_counts_only_what_ran(browser: Browser, site: str) -> None:
    browser.open(site + "#/coverage")
    # Of 84 pairs, 64 name a GPU. Two GPUs of the eight ran last night, and three before.
    assert browser.text("tbody tr") == "models 2-way 84 100% 42.8% 52.3%"


def test_the_main_line_leads_to_a_commit_and_a_test(browser: Browser, site: str) -> None:
    browser.open(site + "#/commits")
    assert len(browser.all(".hud tbody tr")) == 14
    assert "paged attention" not in browser.text()
    assert browser.text(".hud thead tr").split() == ["Commit", "models", "ops"]
    assert len(browser.all(".hud tbody tr:first-child .square.failed")) == 3
    browser.click(".hud tbody a")
    browser.open(browser.driver.current_url)
    assert browser.text("h1") == "Fuse the bias into the GEMM's epilogue"
    assert "missing 32" in browser.text("dl")
    assert len(browser.all(".squares .square")) == 256
    browser.follow("Group0::case_1")
    browser.follow("This test in other cells and runs")
    assert browser.text("h1") == "Group0::case_1"
    marks = browser.all(".runs tbody tr:first-child .square")
    assert [mark.text for mark in marks] == ["✕"] + ["✓"] * 13
    assert "on the second replay" in browser.text("#failures")


def test_a_pull_request_has_its_verdict_and_its_pushes(browser: Browser, site: str) -> None:
    browser.open(site + "#/changes")
    assert [row.text.split()[1] for row in browser.all("tbody tr")] == ["red", "green", "green"]
    browser.follow("Pull request 412")
    assert browser.text("h1") == "Pull request 412 ✓ green"
    pushes = [row.text.split()[1] for row in browser.all("#pushes tbody tr")]
    assert pushes == ["green", "red", "red"]
    browser.follow("Show")
    assert "New failure output 0 has a NaN" in browser.text("#blocking")
    browser.open(site + "#/change?id=417")
    browser.click("#blocking li a")
    assert "over the tolerance" in browser.text(".log")


def test_search_finds_names_and_messages(browser: Browser, site: str) -> None:
    browser.open(site + "#/search")
    browser.all("#control-q")[0].send_keys("SHARED 72", Keys.ENTER)
    browser.settle()
    assert {link.text for link in browser.all("#messages td a") if "::" in link.text} == {
        "Group0::case_2"
    }
    browser.open(site + "#/search?q=group0+case_3")
    browser.follow("Group0::case_3")
    assert "no kernel for this size" in browser.text("#failures")
    browser.open(site + "#/search?q=case%25")
    assert "Group0" not in browser.text()


def test_the_slowest_tests_and_the_runners(browser: Browser, site: str) -> None:
    browser.open(site + "#/slowest?by=most")
    # The generator gives it 0.3 s times 10, and 4 times that on the CPU.
    assert browser.text("tbody tr").startswith("models Group0::case_5")
    assert "12.0 s gpu=cpu" in browser.text("tbody tr")
    browser.click("#page-runners")
    health = {row.text.split()[-1]: row for row in browser.all("#hosts td:first-child")}
    assert list(health) == ["faults", "quiet", "healthy"]
    assert "h100-2" in browser.text("#hosts tbody tr")
    assert "uncorrectable ECC" in browser.text("#hosts tbody tr")


def test_the_gates_comment_links_to_pages_on_which_text_stays_text(
    browser: Browser, tmp_path: Path
) -> None:
    store = tmp_path / "results.db"
    text = quoteattr(HOSTILE)
    for commit, failure, flags in (
        ("base", "", []),
        (HOSTILE, f"<failure message={text}/>", ["--pr=7", f"--ref={HOSTILE}"]),
    ):
        case = f"<testcase name={text}>{failure}</testcase>"
        (tmp_path / "r.xml").write_text(f"<testsuite>{case}</testsuite>")
        gauntlet("ingest", tmp_path / "r.xml", "--store", store, "--commit", commit, *flags)
    with serving(store) as site:
        gate = ["gate", "--base=base", f"--head={HOSTILE}", "--store", store, "--url", site]
        with pytest.raises(subprocess.CalledProcessError):
            gauntlet(*gate, "--markdown", tmp_path / "comment.md")
        links = dict(
            re.findall(r"\[([\w ]+)\]\((http[^)]+)\)", (tmp_path / "comment.md").read_text())
        )
        assert list(links) == ["All pushes", "This commit", "The main line", "result", "history"]
        links["The main line"] = f"{site}#/search?q=onerror"
        for link in links.values():
            browser.open(link)
            assert HOSTILE in browser.text() and browser.all("main img") == []


@pytest.mark.parametrize("width", [1280, 375])
def test_every_page_fits_in_both_themes(browser: Browser, site: str, width: int) -> None:
    browser.open(site, width)
    backgrounds = set()
    for page in PAGES + OTHER_PAGES:
        browser.click("#theme")
        browser.click(f"#page-{page}")
        backgrounds.add(browser.all("body")[0].value_of_css_property("background-color"))
        assert browser.driver.execute_script("return document.documentElement.scrollWidth") <= width
    assert len(backgrounds) == 2


@pytest.fixture
def site_with_a_dirty_run(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> str:
    monkeypatch.chdir(tmp_path)
    matrix = "suites: {s: {run: ['true']}}\n"
    Path("gauntlet.yaml").write_text(matrix)
    commit = "git init -qb main && git add . && git -c user.name=T -c user.email=t@t commit -qm a"
    subprocess.run(commit, shell=True, check=True)
    gauntlet("run")
    Path("gauntlet.yaml").write_text(matrix + "# changed\n")
    gauntlet("run")
    return report(tmp_path / ".gauntlet/results.db")


def test_no_tab_is_hidden_beside_the_tier(browser: Browser, site_with_a_dirty_run: str) -> None:
    for width in (1200, 1000, 800):
        browser.open(site_with_a_dirty_run, width)
        assert browser.all("#control-tier")
        tabs = browser.all("header .tabs")[0]
        assert tabs.get_property("scrollWidth") <= tabs.get_property("clientWidth"), width


def test_a_tier_says_what_it_leaves_out(browser: Browser, site_with_a_dirty_run: str) -> None:
    browser.open(site_with_a_dirty_run)
    assert "default: 1 run with uncommitted changes" in browser.text()
    browser.follow("ad hoc runs")
    assert "+dirty" in browser.text() and browser.all("#left-out") == []


def test_a_pull_requests_page_gives_the_remedy(browser: Browser, tmp_path: Path) -> None:
    store = tmp_path / "results.db"
    for name, flags in (("old", []), ("new", ["--pr=7"])):
        (tmp_path / "r.xml").write_text(f"<testsuite><testcase name='{name}'/></testsuite>")
        gauntlet("ingest", tmp_path / "r.xml", "--store", store, "--commit", name, *flags)
    with pytest.raises(subprocess.CalledProcessError):
        gauntlet("gate", "--base=old", "--head=new", "--store", store)
    browser.open(report(store) + "#/change?id=%237")
    assert "--allow-removed old" in browser.text("#blocking")


def test_a_keyboard_is_enough(browser: Browser, site: str) -> None:
    browser.open(site)
    browser.press(Keys.TAB * 4, Keys.ENTER)
    assert browser.text("h1") == "Which combinations work"
    browser.all("#control-rows")[0].send_keys(Keys.ARROW_DOWN)
    browser.settle()
    assert browser.driver.switch_to.active_element.get_attribute("id") == "control-rows"
    assert "rows=quant" in browser.driver.current_url


def test_an_empty_store_says_what_to_do(browser: Browser, tmp_path: Path) -> None:
    browser.open(report(tmp_path / "absent.db"))
    for page in PAGES:
        browser.click(f"#page-{page}")
        assert "gauntlet run" in browser.text()


def test_never_run_and_excluded_differ(browser: Browser, tmp_path: Path) -> None:
    matrix = tmp_path / "gauntlet.yaml"
    matrix.write_text(
        "axes: {gpu: [cpu, absent], graphs: [off, on]}\n"
        "exclude: [gpu == cpu and graphs == on]\nsuites: {s: {run: ['true']}}"
    )
    gauntlet("run", matrix, "--store", tmp_path / "results.db")
    browser.open(report(tmp_path / "results.db") + "#/compatibility")
    assert (
        browser.text(".grid tbody")
        == "cpu ✓ ran \N{EN DASH} excluded absent ○ never run ○ never run"
    )


def test_hostile_text_stays_text(browser: Browser, tmp_path: Path) -> None:
    text = quoteattr(HOSTILE)
    (tmp_path / "r.xml").write_text(
        f"<testsuite><testcase name={text}><failure message={text}/><properties>"
        f"<property name={quoteattr('gauntlet.metric.' + HOSTILE)} value='1'/>"
        "</properties></testcase></testsuite>"
    )
    store = tmp_path / "results.db"
    labels = [f"--{flag}={HOSTILE}" for flag in ("suite", "tier", "commit")]
    gauntlet("ingest", tmp_path / "r.xml", "--store", store, *labels, "--set", f"mode={HOSTILE}")
    browser.open(report(store))
    for page in PAGES[:5]:
        browser.click(f"#page-{page}")
        assert HOSTILE in browser.text()
        assert browser.all("main img") == []
    browser.click("#page-compatibility")
    browser.click("#export summary")
    assert browser.all("#export pre")[0].text.splitlines()[-1].count("|") == 5
    browser.click("a.box")
    browser.click("[data-reveal] a")
    browser.click("tbody a")
    assert browser.text(".log") == HOSTILE
    assert all("<img" not in file.read_text() for file in (tmp_path / "site").rglob("*.*"))

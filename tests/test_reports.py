"""The recorded site: rebuilt from its stores alone, then read in a browser as a visitor would."""

import shutil
from pathlib import Path
from urllib.parse import unquote, urlparse
from urllib.request import url2pathname

import pytest
from axe_playwright_python.sync_playwright import Axe

from boostbench.report.files import EXPORT_NAMES
from boostbench.report.pages import PAGES
from boostbench.trials import Store

REPORTS = Path(__file__).parents[1] / "reports"
FOLDERS = sorted(page.parent.relative_to(REPORTS) for page in REPORTS.rglob("index.html"))
ONE_OF_EACH_KIND = [
    ".", "bench", "bench/same_model", "board", "check/xgboost", "compare/digits", "crosscheck",
    "diff/xgboost", "studies/ames", "tune/credit",
]  # fmt: skip
PHONE = 390
LAYOUT_FAULTS = (Path(__file__).parent / "report" / "layout.js").read_text(encoding="utf-8")
# From 0 to 255: the darkest that any chart's text is. That in "black" stands on a light mark.
DARKEST_LABEL = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const texts = [...document.querySelectorAll("svg text:not([fill=black], [fill=black] *)")];
  const fills = texts.map((each) => getComputedStyle(each).fill);
  return Math.min(255, ...[...new Set(fills)].map((fill) => {
    canvas.fillStyle = fill;
    canvas.fillRect(0, 0, 1, 1);
    const [red, green, blue] = canvas.getImageData(0, 0, 1, 1).data;
    return 0.2 * red + 0.7 * green + 0.1 * blue;
  }));
}"""


@pytest.fixture(scope="module")
def site(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site") / "reports"
    shutil.copytree(REPORTS, folder, ignore=shutil.ignore_patterns("*.html", *EXPORT_NAMES))
    command("report", "reports", cwd=folder.parent)
    return folder


def links_of(page):
    return list(map(urlparse, page.eval_on_selector_all("a", "all => all.map(a => a.href)")))


def test_the_site_is_small():
    assert sum(path.stat().st_size for path in REPORTS.rglob("*") if path.is_file()) < 15e6


def test_the_site_has_every_kind_of_page(site):
    kinds = {"site"}
    for path in site.rglob("store.sqlite"):
        with Store(path.parent) as store:
            kinds |= {kind for kind in PAGES if any(store.runs(kind))}
    assert kinds == set(PAGES)


def paths_of(page):
    return {Path(url2pathname(link.path)) for link in links_of(page)}


def test_the_front_page_leads_to_every_run(site, browser):
    reached = paths_of(browser.open(site / "index.html"))
    assert reached >= {site / each / "index.html" for each in FOLDERS}


@pytest.mark.parametrize(("width", "height"), [(1280, 800), (PHONE, 720)])
def test_the_front_page_answers_in_its_first_screen(width, height, site, browser):
    page = browser.open(site / "index.html", width)
    answers = page.get_by_label("Answers").get_by_role("link").all()
    assert [each.get_attribute("href") for each in answers] == ["#accuracy", "#time", "#memory"]
    for answer in answers:
        box, section = answer.bounding_box(), page.locator(answer.get_attribute("href"))
        assert box["y"] + box["height"] <= height
        named = answer.locator(".library").all_inner_texts()
        first_rows = section.locator("tbody").first.locator(".library").all_inner_texts()
        assert named == first_rows[: len(named)]
        assert all(name in page.locator("h1").inner_text() for name in named[:1])
        assert all(name in section.locator(".answer").inner_text() for name in named)


@pytest.mark.parametrize("folder", FOLDERS, ids=str)
def test_a_page_is_whole_accessible_and_fits_a_phone(folder, site, browser):
    page = browser.open(site / folder / "index.html", width=PHONE)
    page.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
    page.evaluate("new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))")
    assert page.evaluate(LAYOUT_FAULTS) == []

    assert site / "index.html" in paths_of(page)
    pages = {path: path.read_bytes() for path in paths_of(page) if path.is_relative_to(site)}
    for link in links_of(page):
        if link.scheme == "file" and link.fragment:
            anchor = f'id="{unquote(link.fragment)}"'
            assert anchor.encode() in pages[Path(url2pathname(link.path))]

    def count(selector):
        return page.locator(selector).count()

    assert count("table") == count(".tools + .scroll table")
    assert count("pre") == count(".tools + pre")
    assert count("table:has(tbody tr:not(.attached) + tr:not(.attached)):not(:has(.sort))") == 0

    if str(folder) in ONE_OF_EACH_KIND:  # the others have the same templates, and this is slow
        violations = Axe().run(page).response["violations"]
        assert [(each["id"], each["nodes"][0]["html"]) for each in violations] == []

    assert page.evaluate(DARKEST_LABEL) < 128 or not count("svg text")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(DARKEST_LABEL) > 128


@pytest.mark.parametrize("folder", ONE_OF_EACH_KIND)
def test_a_page_reads_in_the_dark_and_without_scripts(folder, site, browser, chromium):
    page = browser.open(site / folder / "index.html")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(LAYOUT_FAULTS) == []
    assert page.evaluate("getComputedStyle(document.body).colorScheme") == "dark"
    violations = Axe().run(page, options={"runOnly": ["color-contrast"]}).response["violations"]
    assert [each["nodes"][0]["html"] for each in violations] == []

    page.eval_on_selector_all(".tools, .sort", "all => all.forEach(each => each.remove())")
    with chromium.new_context(java_script_enabled=False, viewport=page.viewport_size) as context:
        plain = context.new_page()
        plain.goto(page.url)
        assert plain.inner_text("main") == page.inner_text("main")

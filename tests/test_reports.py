"""The recorded site: rebuilt from its stores alone, then read in a browser as a visitor would."""

import shutil
from pathlib import Path
from urllib.parse import unquote, urlparse
from urllib.request import url2pathname

import pytest
from axe_playwright_python.sync_playwright import Axe

from boostbench.report.pages import PAGES
from boostbench.trials import Store

REPORTS = Path(__file__).parents[1] / "reports"
FOLDERS = sorted(page.parent.relative_to(REPORTS) for page in REPORTS.rglob("index.html"))
PHONE = 390


@pytest.fixture(scope="module")
def site(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site") / "reports"
    shutil.copytree(REPORTS, folder, ignore=shutil.ignore_patterns("*.html", "*.csv"))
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


def test_the_front_page_says_who_missed_contests(site):
    assert "and ydf took part in only 1." in (site / "index.html").read_text(encoding="utf-8")


def test_the_front_page_leads_to_every_run(site, browser):
    reached = {
        Path(url2pathname(link.path)) for link in links_of(browser.open(site / "index.html"))
    }
    lists_of_runs = {Path(), Path("bench")}
    assert reached >= {site / each / "index.html" for each in set(FOLDERS) - lists_of_runs}


@pytest.mark.parametrize("folder", FOLDERS, ids=str)
def test_a_page_is_whole_accessible_and_fits_a_phone(folder, site, browser):
    page = browser.open(site / folder / "index.html", width=PHONE)
    page.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE

    for link in links_of(page):
        if link.scheme == "file":
            text = Path(url2pathname(link.path)).read_text(encoding="utf-8")
            assert not link.fragment or f'id="{unquote(link.fragment)}"' in text

    violations = Axe().run(page).response["violations"]
    assert [(each["id"], each["nodes"][0]["html"]) for each in violations] == []

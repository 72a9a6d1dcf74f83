"""What tests everywhere share: outside tools, the real command, and a browser with no network."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def _succeeds(program, *arguments):
    path = shutil.which(program)
    return path and subprocess.run([path, *arguments], capture_output=True).returncode == 0


_TOOLS = {
    "chromium": lambda: shutil.which("chromium"),
    "r-gbm": lambda: _succeeds("Rscript", "-e", "library(gbm)"),
    "h2o": lambda: find_spec("h2o") and _succeeds("java", "-version"),
    "latex": lambda: _succeeds("kpsewhich", "booktabs.sty") and shutil.which("pdflatex"),
    "dask": lambda: find_spec("distributed"),
}


@cache
def _is_present(tool):
    return bool(_TOOLS[tool]())


def _require(tool):
    if not _is_present(tool):
        # In CI, a skip would hide that nothing was tested.
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{tool} is not installed")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    for marker in item.iter_markers("requires"):
        for tool in marker.args:
            _require(tool)


@pytest.fixture(scope="session")
def require():
    """`require("h2o")` does within a test what `@pytest.mark.requires("h2o")` does before it."""
    return _require


class Finished(subprocess.CompletedProcess):
    def json(self):
        """Stdout as strict JSON, which has no NaN and no Infinity."""
        return json.loads(self.stdout, parse_constant=pytest.fail)

    @property
    def error(self):
        """The one line that bad input earns."""
        (line,) = self.stderr.splitlines()
        assert line.startswith("error: ")
        return line.removeprefix("error: ")


@pytest.fixture(scope="session")
def command(tmp_path_factory):
    """Run `boostbench` with these arguments in an empty folder, and check its exit status."""

    def run(*arguments, status=0, cwd=None, env=None):
        process = subprocess.run(
            [sys.executable, "-m", "boostbench", *map(str, arguments)],
            cwd=cwd or tmp_path_factory.mktemp("cwd"),
            env=os.environ | (env or {}),
            capture_output=True,
            encoding="utf-8",
        )
        assert process.returncode == status, process.stdout + process.stderr
        assert "Traceback" not in process.stderr
        return Finished(process.args, process.returncode, process.stdout, process.stderr)

    return run


@pytest.fixture
def command_here(tmp_path, monkeypatch, capsys):
    """The same in this process, which spares the seconds of importing the libraries again."""
    from boostbench.cli import main

    def run(*arguments, status=0, cwd=tmp_path):
        monkeypatch.chdir(cwd)
        monkeypatch.setattr(sys, "argv", ["boostbench", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.out + printed.err
        return Finished(sys.argv, status, *printed)

    return run


@pytest.fixture(scope="session")
def chromium():
    _require("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@dataclass
class Browser:
    """Opens pages from disk, and notes whatever a self-contained page would never do."""

    context: object
    requests: list = field(default_factory=list)  # for anything but the page itself; all fail
    errors: list = field(default_factory=list)  # console errors, exceptions and dialogs

    def open(self, path, width=1280):
        """A Playwright page."""
        address = Path(path).resolve().as_uri()
        page = self.context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("request", lambda sent: sent.url == address or self.requests.append(sent.url))
        page.on("console", lambda line: line.type != "error" or self.errors.append(line.text))
        page.on("pageerror", lambda error: self.errors.append(error.message))
        page.on("dialog", lambda dialog: (self.errors.append(dialog.message), dialog.dismiss()))
        page.goto(address)
        return page


@pytest.fixture
def browser(chromium):
    """The test fails if a page that it opened asked for another file, or raised an error."""
    with chromium.new_context(offline=True) as context:
        opened = Browser(context)
        yield opened
    assert opened.requests == []
    assert opened.errors == []

import json
import re
import shutil

import pytest

BROWSER_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.fixture
def explore(cli, tmp_path):
    """`explore(file, flags...)` gives the command's outcome, with the `page` and its `data`."""

    def run(*words, stdin=""):
        page = tmp_path / "page.html"
        result = cli("explore", "--time-limit", 600, *words, "-o", page, stdin=stdin)
        assert page.exists(), result.stderr
        record = re.search(r'type="application/json">(.*)</script>', page.read_text("utf-8"))
        result.page, result.data = page, json.loads(record[1])
        return result

    return run


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=BROWSER_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Opens a page, which must then raise no error and ask for nothing else."""
    context, problems = browser.new_context(viewport={"width": 1400, "height": 900}), []
    context.set_default_timeout(60_000)

    def open_page(path):
        page, address = context.new_page(), path.as_uri()
        page.on("pageerror", problems.append)
        page.on("console", problems.append)
        page.on("request", lambda sent: sent.url == address or problems.append(sent.url))
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert not problems

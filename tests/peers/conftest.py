import shutil

import pytest
from site_under_test import lacks, module


@pytest.fixture(scope="session")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or lacks("Chromium")
    with module("playwright.sync_api").sync_playwright() as playwright:
        module("playwright.sync_api").expect.set_options(timeout=60_000)
        browser = playwright.chromium.launch(executable_path=path, args=["--no-proxy-server"])
        yield browser
        browser.close()


@pytest.fixture
def tab(chromium):
    """Opens a page with cookies of its own. A script's error or a blocked load fails the test."""
    contexts, faults = [], []

    def open_tab(**options):
        contexts.append(chromium.new_context(**options))
        contexts[-1].set_default_timeout(60_000)
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        return page

    yield open_tab
    for context in contexts:
        context.close()
    assert faults == []

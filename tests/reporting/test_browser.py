"""The page as Chromium shows it."""

import base64
import json
import shutil

import pytest

BROWSER, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not (BROWSER and DRIVER), reason="needs chromium and chromedriver")

# For each figure: its size, and how many of its labels fall outside it.
MEASURE = """
return [...document.querySelectorAll("figure svg")].map(svg => {
    const frame = svg.getBoundingClientRect();
    const cut = [...svg.querySelectorAll("text")].map(text => text.getBoundingClientRect()).filter(box =>
        box.left < frame.left - 4 || box.right > frame.right + 4 ||
        box.top < frame.top - 4 || box.bottom > frame.bottom + 4);
    return [frame.width, frame.height, cut.length];
})"""


@pytest.fixture(scope="module")
def browser():
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = BROWSER
    # The sandbox cannot start in a container. No name resolves, so the browser itself calls nobody.
    for flag in ("headless", "no-sandbox", "window-size=1360,1000", "host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    # With the driver's path given, Selenium downloads nothing.
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


def requests_on_opening(browser, path):
    browser.get("about:blank")
    browser.get_log("performance")
    browser.get(path.as_uri())
    events = (json.loads(entry["message"])["message"] for entry in browser.get_log("performance"))
    urls = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
    return [url for url in urls if not url.startswith("data:")]


def test_the_figures_show_with_no_error_and_no_request(browser, tariff_page):
    page = tariff_page[0]
    assert requests_on_opening(browser, page.path) == [page.path.as_uri()]
    assert browser.get_log("browser") == []
    figures = browser.execute_script(MEASURE)
    assert len(figures) == page.source.count("<figure") >= 12
    assert all(width > 250 and height > 150 and not cut for width, height, cut in figures)
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    contents, body = (browser.find_element("tag name", name).rect for name in ("nav", "main"))
    assert contents["x"] + contents["width"] <= body["x"]
    assert base64.b64decode(browser.print_page()).startswith(b"%PDF")


def test_hostile_text_shows_as_typed(browser, hostile_page, hostile):
    assert requests_on_opening(browser, hostile_page.path) == [hostile_page.path.as_uri()]
    assert browser.get_log("browser") == []
    assert browser.title == "</title></pre><script>alert(2)</script>"
    assert not browser.find_elements("css selector", "script, img")
    labels = browser.execute_script('return [...document.querySelectorAll("svg text")].map(text => text.textContent)')
    assert set(hostile[0]) <= set(labels)


def test_a_request_or_an_error_would_be_seen(browser, tmp_path):
    (path := tmp_path / "faulty.html").write_text('<img src="absent.png">')
    assert (tmp_path / "absent.png").as_uri() in requests_on_opening(browser, path)
    assert browser.get_log("browser")

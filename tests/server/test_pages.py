"""The pages in headless Chromium. SIGMAR_TEST_SCREENSHOTS names a folder that gets a picture of each."""

import json
import os
import re
import shutil

import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from support import manifest_with_files, missing, small_manifest

PATIENCE_MS = 180_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    offline = [
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--disable-quic",
        "--no-proxy-server",
    ]
    if not path:
        missing("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=offline)


@pytest.fixture
def page(browser, service):
    """Signed in. A test fails if a page asks another host for anything, or if a script breaks."""
    with browser.new_context(base_url=service.url, viewport={"width": 1360, "height": 800}) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(PATIENCE_MS)
        page.on(
            "request", lambda sent: sent.url.startswith((service.url, "data:")) or faults.append(sent.url)
        )
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        page.goto("/")
        picture(page, "sign-in")
        page.get_by_label("Token").fill(service.token)
        page.get_by_role("button").click()
        expect(page.locator("h1")).to_have_text("Catalog")
        yield page
    assert faults == []


def picture(page, name):
    if folder := os.environ.get("SIGMAR_TEST_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)


def test_the_catalog_filters_sorts_and_compares(page, service):
    page.get_by_label("Filter").fill("sigma<1")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("alert")).to_contain_text("did you mean sigma_r")
    page.get_by_label("Filter").fill("`<b>bold</b>`")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("[role=alert]")).to_contain_text("<b>bold</b>")
    page.get_by_label("Filter").fill("name=small")
    page.get_by_role("button", name="Apply").click()
    ids = [row["run_id"][:8] for row in sorted(service.rows, key=lambda row: row["sigma_r"])]
    for direction, expected in (("ascending", ids), ("descending", ids[::-1])):
        page.get_by_role("link", name="σ(r)").click()
        expect(page.locator(f"[aria-sort={direction}]")).to_have_text("σ(r)")
        expect(page.locator("#results code")).to_have_text(expected)
    picture(page, "catalog")
    page.get_by_role("link", name="Plot these").click()
    expect(page.get_by_alt_text("sigma_r against cleaning.nside_beta")).to_be_visible()
    page.get_by_label("Result").select_option("bias_foreground")
    page.get_by_label("Against").select_option("sky.foregrounds")
    page.get_by_label("Colour by").select_option("cleaning.nside_beta")
    page.get_by_role("button", name="Plot").click()
    expect(page.get_by_alt_text("bias_foreground against sky.foregrounds")).to_be_visible()
    picture(page, "compare")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_from_the_form_to_a_finished_run(page):
    name = "<img src=x onerror=alert(1)> $x_"
    text = yaml.safe_dump(small_manifest(name=name, seed=7, realizations=3), sort_keys=False)
    page.goto("/submit")
    page.get_by_label("Example").select_option("alonso2017/fig2")
    page.get_by_role("button", name="Load").click()
    expect(page.get_by_label("Manifest")).to_have_value(re.compile("name: alonso2017-fig2"))
    page.wait_for_load_state()
    page.get_by_label("Manifest").fill(text.replace("nside: 32", "nside: 33"))
    expect(page.get_by_role("alert")).to_contain_text("Line 7: survey.nside: 33 is not a power of two")
    expect(page.locator("#lines .wrong")).to_have_text("7")
    expect(page.get_by_role("button", name="Submit")).to_be_disabled()
    picture(page, "submit-error")
    page.get_by_label("Manifest").fill(text)
    expect(page.locator("#estimate")).to_contain_text("1 run, 0 already finished. About")
    picture(page, "submit")
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("#stages")).to_contain_text("of 3 tasks")
    picture(page, "progress")
    expect(page.locator("#provenance")).to_contain_text("seed: 7")  # with no reload of ours
    expect(page.locator("#status")).to_have_text("done")
    expect(page.locator("h1")).to_have_text(name)
    assert page.locator("figure img").count() == page.locator("img").count() >= 3
    picture(page, "run")
    page.locator("#results a").click()
    expect(page.locator("#submission")).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the report").click()
    assert "data:image/png" in download.value.path().read_text()
    page.get_by_role("link", name="Queue").click()
    expect(page.locator("tbody tr").first).to_contain_text(name)
    picture(page, "queue")


def test_the_form_takes_the_files_that_a_manifest_names(page, tmp_path):
    manifest, files = manifest_with_files(tmp_path)
    page.goto("/submit")
    page.get_by_label("Manifest").fill(json.dumps(manifest, indent=1))
    expect(page.get_by_role("alert")).to_contain_text("was not uploaded")
    page.get_by_label("Files that it names").set_input_files(list(files.values()))
    expect(page.get_by_role("button", name="Submit")).to_be_enabled()

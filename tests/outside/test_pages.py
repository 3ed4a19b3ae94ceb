"""The live page and the report in headless Chromium. REDFERRY_SCREENSHOTS names a folder for pictures of them."""

import json
import os
import re
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect, sync_playwright

NAMES = ["<script>", "=cmd()", "a\"b'c", "../x", "处方", "<img src=x onerror=alert(1)>"]
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

# Only turns a hang into a failure.
expect.set_options(timeout=120_000)


@pytest.fixture
def page():
    """It fails on any dialog, script error, broken policy or request to another origin."""
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.route(
            re.compile(r"^(?!http://127\.0\.0\.1:|file:)"), lambda it: (faults.append(it.request.url), it.abort())
        )
        yield page
        browser.close()
    assert faults == []


def address(lines):
    return next(found[0] for line in lines if (found := re.search(r"http://\S+", line)))


def look(page, name):
    """In light and dark, wide and narrow: nothing is wider than the window, and the ink differs from the paper."""
    for scheme in ("dark", "light"):
        for width in (390, 1280):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 900})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            style = page.evaluate(
                "({color, backgroundColor} = getComputedStyle(document.body), [color, backgroundColor])"
            )
            ink, paper = (int(re.findall(r"\d+", colour)[1]) for colour in style)
            assert (ink - paper) * (1 if scheme == "dark" else -1) > 150
            if folder := os.environ.get("REDFERRY_SCREENSHOTS"):
                page.wait_for_timeout(300)
                page.screenshot(path=Path(folder, f"{name}-{scheme}-{width}.png"), full_page=True)


def test_a_live_run_is_watched_paused_and_let_go(page, start, redferry):
    run = start("demo", "--rows", "60000", "--shard-rows", "2000", "--max-rate", "0.1", "--ui")
    url = address(run.stderr)
    page.goto(url.partition("#")[0])
    expect(page.locator("#state")).to_have_text("running")
    expect(page.locator("#pace")).to_contain_text("take the address with its token")
    expect(page.locator("#steering")).to_be_hidden()

    page.goto("about:blank")
    page.goto(url)
    page.locator("#list").get_by_role("button", name="dbo.fact_prescription").click()
    expect(page.locator("#chosen-facts")).to_contain_text(re.compile(r" [1-9]\d* of \d+ shards staged"))
    expect(page.locator("#figures")).to_contain_text(re.compile(r"Time left\d.*BottleneckThrottle"))
    look(page, "live")
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#state")).to_have_text("paused")
    assert "paused" in redferry("status").stdout
    page.get_by_label("MB a second").fill("0")
    page.get_by_role("button", name="Set limits").click()
    expect(page.get_by_label("MB a second")).to_have_attribute("placeholder", "no cap")
    page.get_by_role("button", name="Resume").click()
    assert run.wait() == 0
    expect(page.locator("#trouble")).to_contain_text("no longer answers")


def test_a_failed_run_and_its_report_keep_names_and_values_as_text(page, start, redferry, tmp_path):
    script = "CREATE TABLE long (id int PRIMARY KEY, text nvarchar(max))\nGO\n"
    script += f"INSERT long VALUES (1, N'{'长' * 30000}')\nGO\n"
    for name in NAMES:
        value = name.replace("'", "''")
        script += f"CREATE TABLE [{name}] ([{name}] nvarchar(40))\nGO\nINSERT [{name}] VALUES (N'{value}')\nGO\n"
    (tmp_path / "shop.sql").write_text(script, encoding="utf-8")
    assert redferry("migrate", "shop.sql", "--exclude", "long", "--wave", "<b>first").returncode == 0
    assert redferry("cutover").returncode == 0
    assert redferry("migrate", "--tables", "long").returncode == 2
    page.goto(address(start("ui").stdout))
    expect(page.locator("#state")).to_have_text("ended with errors")
    expect(page.locator("#errors")).to_contain_text(re.compile("dbo.long.*--on-unfit"))
    expect(page.locator("#waves")).to_contain_text("<b>first")
    expect(page.locator("#gate")).to_contain_text("Closed: 1 of 3 rounds")

    for file in (tmp_path / "warehouse" / "dbo").rglob("*.parquet"):
        pq.write_table(pq.read_table(file).slice(0, 0), file)
    assert redferry("verify", "--rows", "--exclude", "long").returncode == 1
    for name in NAMES:
        expect(page.locator("#list")).to_contain_text(f"dbo.{name}")
        expect(page.locator("#differences")).to_contain_text(f"{name}: {json.dumps(name, ensure_ascii=False)}")
    assert page.locator("main script, main img, main td b").count() == 0
    look(page, "failed")

    assert redferry("report", "--out", "report.html", "--rows").returncode == 0
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".verdict")).to_contain_text("Not ready for sign-off: 0 of 7")
    for name in NAMES:
        expect(page.locator("body")).to_contain_text(f"{name}: {json.dumps(name, ensure_ascii=False)}")
    assert page.locator("script, img, b").count() == 0
    look(page, "report")
    page.emulate_media(media="print", color_scheme="dark")
    page.set_viewport_size({"width": 670, "height": 900})
    assert page.evaluate("[document.documentElement.scrollWidth, getComputedStyle(document.body).backgroundColor]") == [
        670,
        "rgb(255, 255, 255)",
    ]


def test_the_page_has_few_elements_however_large_the_warehouse(page, start, redferry, tmp_path):
    assert redferry("demo", "--rows", "100").returncode == 0
    file = tmp_path / ".redferry" / "board.json"
    board = json.loads(file.read_text(encoding="utf-8"))
    phases = ["verified", "reading", "waiting", "verified", "loading", "waiting", "verified"]
    board["tables"] = [
        {
            "name": f"dbo.t{rank}",
            "size": int(4e12 / rank**1.5),
            "phase": phases[rank % 7],
            "shards": ("d" * 40_000 + "rf").ljust(96_001, "p") if rank == 1 else "d",
        }
        for rank in range(1, 4001)
    ]
    file.write_text(json.dumps(board), encoding="utf-8")
    page.goto(address(start("ui").stdout))
    expect(page.locator("#chosen-facts")).to_contain_text("40,000 of 96,001 shards staged")
    assert page.locator("*").count() < 1000
    look(page, "large")
    page.get_by_label("Find a table").fill("t3999")
    page.locator("#list").get_by_role("button").click()
    expect(page.locator("#chosen")).to_have_text("dbo.t3999")
    page.locator("#map").click(position={"x": 5, "y": 5})
    expect(page.locator("#chosen")).to_have_text("dbo.t1")

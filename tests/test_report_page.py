"""The HTML report in Chromium. The real command renders it, from made-up answers in place of an engine's."""

import csv
import io
import json
import re
import shutil
import socket
import subprocess
import threading

import pypdfium2
import pytest
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")

HOSTILE = '=cmd()</script><img src=x onerror="document.title=1">'
VM = "Büro Łódź <b>db</b>"
TIME = "2026-03-09T08:00:00Z"
WAIVER = {"reason": "storage move", "expires": "2099-01-31", "owner": "ops-team", "ticket": "CHG-7"}
ATTESTATION = {"result": "pass", "who": "sec", "when": "2026-03-01", "evidence": "photo", "expires": "2027"}
CONTROLS, HOSTS = 82, 6


def state(number, status="compliant", **more):
    label = {"state_id": f"check {number}", "sls": "all", "fun": "m.f", "name": f"Option.{number}"}
    control = {"control": f"C-{number:03}", "title": f"Setting number {number} is as the standard says"}
    control["severity"] = ("high", "medium", "low")[number % 3]
    return label | control | {"status": status, "since": TIME, "confirmed": TIME, "actual": 900} | more


def host(number, states, status="drifted", **more):
    name = f"esx{number:04}.lab.test"
    place = {"vcenter": "vc1", "datacenter": "dc1", "cluster": f"cluster{number % 50:02}"}
    return {"id": name, "name": name, "kind": "esxi", "status": status, "states": states} | place | more


def estate():
    """Each host is drifted and has a waived state, so no object as a whole is waived."""
    special = [
        state(0, "drifted", expected={"max": 600, "not": 0}, actual=None, cause="initial"),
        state(1, "waived", expected=False, actual=True, waiver=WAIVER),
        state(2, "not_applicable", reason="it has no iSCSI adapter"),
        state(3, attestation=ATTESTATION),
        state(4, review="look at the cables"),
    ]
    hosts = [host(n, special + [state(it) for it in range(5, CONTROLS)]) for n in range(HOSTS)]
    banner = state(5, "drifted", expected={"servers": ["a", "b"]}, actual=HOSTILE, cause="change")
    vm = host(1, [banner], id="vm.vc1.b-ro---d---b-db--b-", name=VM, kind="vm")
    register = [WAIVER | {"controls": ["C-001"], "objects": [it["id"] for it in hosts]}]
    change = {"time": TIME, "id": vm["id"], "state_id": "check 5", "from": "compliant", "to": "drifted"}
    return {"objects": [*hosts, vm], "waivers": register, "changes": [change], "problems": ["vc2 is down"]}


def write_page(answer, binary, folder):
    (folder / "halosphere").mkdir()
    (folder / "master").write_text(f"sock_dir: {folder}")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(folder / "halosphere/control.sock"))
        server.listen()

        def serve():
            with server.accept()[0] as client, client.makefile("rwb") as lines:
                lines.readline()
                lines.write(json.dumps({"ok": {"generated": TIME, "as_of": None} | answer}).encode() + b"\n")

        threading.Thread(target=serve, daemon=True).start()
        command = [binary, "-c", folder, "report", "--format", "html"]
        done = subprocess.run(command, capture_output=True, timeout=300)
    assert done.returncode == 1, done.stderr
    (folder / "report.html").write_bytes(done.stdout)
    return (folder / "report.html").as_uri()


@pytest.fixture(scope="module")
def address(binary, tmp_path_factory):
    return write_page(estate(), binary, tmp_path_factory.mktemp("page"))


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        flags = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield browser
        browser.close()


@pytest.fixture
def page(browser, address):
    """No test may see an error of the script, or a request for anything but the file."""
    with browser.new_context(offline=True, viewport={"width": 1300, "height": 900}) as context:
        page, trouble = context.new_page(), []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda it: it.url.startswith(("file:", "blob:")) or trouble.append(it.url))
        page.goto(address)
        yield page
    assert trouble == []


def rows(page):
    return page.locator("#findings tbody tr")


def listed(page):
    return page.locator("#matching b")


def test_a_tile_opens_as_many_findings_as_it_counts(page):
    counts = []
    for tile in page.locator("#tiles button").all():
        counts.append(int(tile.locator("b").inner_text()))
        tile.click()
        expect(listed(page)).to_have_text(f"{counts[-1]} findings {tile.locator('small').inner_text()}")
    assert counts == [HOSTS + 1, 0, HOSTS, 0, HOSTS * (CONTROLS - 3), HOSTS]


def test_the_address_and_back_give_the_same_list(page, address):
    page.select_option("#severity", "high")
    page.locator("#search").press_sequentially("lab")
    page.locator(".finding-pages").first.get_by_text("Next").click()
    second, link = rows(page).all_inner_texts(), page.url
    page.get_by_role("link", name="Controls").click()
    assert page.url == link

    other = page.context.new_page()
    other.goto(link)
    assert rows(other).all_inner_texts() == second
    other.goto(f"{address}#control=C-999")
    expect(listed(other)).to_have_text("0 findings on 0 objects")
    expect(other.locator("#matching")).to_contain_text("This report has no such control")

    page.goto("about:blank")
    page.go_back()
    expect(page.locator("#search")).to_have_value("lab")
    assert rows(page).all_inner_texts() == second
    page.go_back()
    page.go_back()
    expect(page.locator("#search")).to_have_value("")
    expect(page.locator("#severity")).to_have_value("high")
    page.go_back()
    expect(page.locator("#severity")).to_have_value("")
    expect(listed(page)).to_contain_text(f"{HOSTS * CONTROLS + 1} findings")


def test_search_finds_statuses_titles_and_names_with_or_without_accents(page):
    for words, count in (("buro LODZ", 1), ("Büro", 1), ("not applicable", HOSTS), ("drifted esx0002", 1)):
        page.fill("#search", words)
        expect(rows(page)).to_have_count(count)
    page.fill("#search", "standard attested")
    expect(rows(page)).to_have_count(HOSTS)


def test_a_finding_is_in_words_and_names_stay_text(page):
    page.select_option("#kind", "vm")
    cells = rows(page).locator("td").all_inner_texts()
    assert cells[1].splitlines()[0] == VM and "Setting number 5" in cells[2]
    assert cells[3:6] == ["servers: a, b", HOSTILE, "it was compliant, and then changed in vSphere"]
    assert page.title() == "vSphere compliance report" and page.locator("img").count() == 0
    expect(page.locator("#changes tbody tr")).to_contain_text(VM)
    expect(page.locator("#waivers tbody tr")).to_contain_text(re.compile("C-001.*6 objects.*ops-teamCHG-7"))

    page.select_option("#kind", "esxi")
    for number, words in enumerate(
        [
            "at most 600 and anything but 0.*not set.*since it was first checked",
            "storage move; owner: ops-team; ticket: CHG-7",
            "Not applicable.*no iSCSI adapter",
            "attested as .* by sec on 2026-03-01",
            "900.*needs a person: look at the cables",
        ]
    ):
        page.select_option("#control", f"C-{number:03}")
        expect(rows(page).first).to_contain_text(re.compile(words))


def test_a_control_has_its_title_and_total_and_the_count_is_above_the_list(page):
    worst = page.locator("#controls tbody tr").first
    title = state(0)["title"]
    assert worst.locator("td").all_inner_texts() == ["C-000", title, "high", "6 of 6", "6 drifted"]
    worst.get_by_role("button").click()
    expect(page.locator("#matching")).to_contain_text(re.compile(f"^6 findings on 6 objects.*{title}"))
    for above in ("#matching", ".finding-pages:not(.below)"):
        assert page.locator(above).bounding_box()["y"] < page.locator("#findings").bounding_box()["y"]


@pytest.mark.parametrize("width", [360, 640, 1120])
def test_expected_and_found_are_on_a_narrow_screen(page, width):
    page.set_viewport_size({"width": width, "height": 900})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for heading in ("Expected", "Found", "Notes"):
        box = rows(page).first.locator(f"[data-heading={heading}]").bounding_box()
        assert box["width"] > 100 and box["x"] + box["width"] <= width


def test_the_export_has_every_match_and_no_formula(page):
    page.select_option("#severity", "low")
    with page.expect_download() as download:
        page.click("#export")
    *found, problem = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    assert len(found) == HOSTS * (CONTROLS // 3) + 1 and {row["severity"] for row in found} == {"low"}
    assert (found[0]["name"], found[0]["found"]) == (VM, f"'{HOSTILE}")
    assert (problem["status"], problem["notes"]) == ("unknown", "vc2 is down")


def test_a_pdf_has_every_match_and_every_control_and_the_screen_is_left_as_it_was(page):
    page.select_option("#severity", "high")
    sheets = pypdfium2.PdfDocument(page.pdf(prefer_css_page_size=True))
    assert all(sheet.get_width() > sheet.get_height() for sheet in sheets)
    text = " ".join(" ".join(sheet.get_textpage().get_text_bounded() for sheet in sheets).split())
    overview, findings = text.split("168 findings on 6 objects, out of 493, with severity high")
    assert findings.count("read 2026-03-09") == 168 and len(sheets) < 20
    assert findings.count("since it was first checked") == HOSTS and "CHG-7" in findings
    grid = overview.split("Clusters by control")[1]
    assert len(set(re.findall(r"C-\d{3}", grid))) == CONTROLS
    expect(rows(page)).to_have_count(50)


def test_2500_hosts_are_paged_and_searched(page, binary, tmp_path_factory):
    states = [state(number, "drifted" if number else "compliant") for number in range(20)]
    answer = {"objects": [host(number, states) for number in range(2500)]}
    page.goto(write_page(answer, binary, tmp_path_factory.mktemp("large")))
    expect(listed(page)).to_have_text("50,000 findings on 2,500 objects")
    expect(rows(page)).to_have_count(50)
    page.fill("#search", "esx2499 drifted")
    expect(rows(page)).to_have_count(19)

"""The pages in headless Chromium. With SCREENSHOTS=FOLDER it leaves pictures of them there."""

import json
import math
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
HOSTILE = [
    '</noscript></title></svg><img src=x onerror="window.broken=1"><script>window.broken=1</script>',
    '"><tr class=" n0 "><td><a href="javascript:window.broken=1">link</a></tbody>',
    "<!-- <style>body{display:none}</style> &lt;b&gt; &#60; {{ 7 * 7 }} \u202e" + "w" * 300,
]
TOPICS = {
    "billing/invoices": "Wants invoices as a PDF, on the first working day of the month.",
    "support/contact": "Prefers e-mail to calls. Write to support@example.com.",
    "plan/renewal": "The yearly plan renews in March, and the price is fixed until then.",
    "café/delivery": "Deliveries go to the side door before nine.",
    "product/requests": "Has asked twice for an export to CSV.",
}


class Browser(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())) / "shop"
        self.folder.mkdir()
        self.env = {"HOME": str(self.folder.parent), "PATH": "/usr/bin:/bin"}
        chromium = self.enterContext(sync_playwright()).chromium
        self.browser = chromium.launch(executable_path=shutil.which("chromium"), args=QUIET, env=self.env)
        self.addCleanup(self.browser.close)

    def hotmem(self, *arguments: str) -> Any:
        command = [os.environ["HOTMEM"], "--json", *arguments]
        return json.loads(subprocess.check_output(command, cwd=self.folder, env=self.env))

    def open(self, **settings: Any) -> Page:
        """At the end the page must have made no request, logged no error, and run nothing that was stored."""
        page, url, noted = self.browser.new_page(**settings), (self.folder / "page.html").as_uri(), []
        page.on("request", lambda request: request.url == url or noted.append(request.url))
        page.on("console", lambda message: noted.append(message.text))
        page.on("pageerror", noted.append)
        page.goto(url)
        self.addCleanup(lambda: self.assertEqual((noted, page.evaluate("window.broken")), ([], None)))
        return page

    def check_layouts(self, name: str) -> None:
        backgrounds = set()
        for width in (360, 1200):
            for scheme in ("light", "dark"):
                page = self.open(viewport={"width": width, "height": 900}, color_scheme=scheme)
                self.assertEqual(page.evaluate("document.documentElement.scrollWidth"), width)
                backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
                if folder := os.environ.get("SCREENSHOTS"):
                    page.screenshot(path=f"{folder}/{name}-{width}-{scheme}.png", full_page=name == "project")
        self.assertEqual(len(backgrounds), 2)


class Memories(Browser):
    def write(self, records: list[dict[str, Any]]) -> None:
        (self.folder / "in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        self.hotmem("hydrate", "--file", "in.jsonl", "--db", "brain.db")
        self.hotmem("snapshot", "--db", "brain.db", "--file", "backup", "--package")
        self.hotmem("inspect", "backup", "--html", "page.html")

    def write_customers(self) -> None:
        records = []
        for customer in range(1, 51):
            for topic, (identifier, text) in enumerate(TOPICS.items()):
                # More of them in later months.
                month = math.isqrt((customer * 7 + topic * 31) % 144) + 1
                record = {"identifier": identifier, "fact_text": text, "tags": identifier.split("/")[:1]}
                record["namespace"], record["created_at"] = (
                    f"customer-{customer}",
                    f"2026-{month:02}-{customer % 19 + 10}",
                )
                records.append(record | {"source": ["chat", "chat", "ticket", "crm"][(customer + topic) % 4]})
        self.write(records)

    def test_search_filters_and_paging_work_by_keyboard(self) -> None:
        self.write_customers()
        page = self.open()
        rows, count = page.locator("tbody tr"), page.get_by_role("status")
        expect(rows).to_have_count(100)
        page.get_by_role("button").press("Enter")
        expect(rows).to_have_count(200)
        page.keyboard.type("/CAFE door")
        expect(count).to_have_text("50 of 250 match")
        page.keyboard.press("Tab")
        page.keyboard.press("ArrowDown")
        expect(rows).to_have_count(1)
        page.get_by_label("Search").fill("")
        page.get_by_label("Mark").select_option(index=1)
        expect(rows).to_contain_text(["support@example.com"])
        self.check_layouts("memories")

    def test_printing_and_a_reader_without_scripts_get_every_memory(self) -> None:
        self.write_customers()
        expect(self.open(java_script_enabled=False).locator("tbody tr")).to_have_count(250)
        page = self.open()
        page.evaluate("addEventListener('beforeprint', () => printed = document.querySelectorAll('tbody tr').length)")
        page.pdf(path=Path(os.environ.get("SCREENSHOTS", self.folder)) / "memories.pdf")
        self.assertEqual(page.evaluate("printed"), 250)

    def test_stored_text_stays_text(self) -> None:
        keys = ["id", "identifier", "fact_text", "namespace", "source"]
        self.write([dict.fromkeys(keys, text) | {"tags": [text], "metadata": {text: text}} for text in HOSTILE])
        for page in (self.open(java_script_enabled=False), self.open()):
            self.assertEqual(sorted(page.locator("td p").all_text_contents()), sorted(HOSTILE))
            expect(page.locator("img, main a")).to_have_count(0)
        for text in HOSTILE:
            page.get_by_label("Search").fill(text)
            expect(page.locator("td p")).to_have_text([text])
        self.check_layouts("hostile")

    def test_the_policy_stops_what_is_slipped_in(self) -> None:
        self.write([{"identifier": "a", "fact_text": "b"}])
        file = self.folder / "page.html"
        file.write_text(file.read_text().replace("<main>", "<main><script>window.broken=1</script>"))
        page = self.browser.new_page()
        page.goto(file.as_uri())
        expect(page.locator("tbody tr")).to_have_count(1)
        self.assertIsNone(page.evaluate("window.broken"))


class Project(Browser):
    def record(self, *arguments: str) -> str:
        return self.hotmem("record", "add", *arguments)["id"]

    def session(self, number: int, prompt: str) -> None:
        def line(minute: int, role: str, content: Any) -> str:
            about = {"type": role, "sessionId": f"s{number}", "cwd": str(self.folder), "uuid": f"{minute}"}
            about |= {"parentUuid": f"{minute - 20}" if minute else None}
            about |= {"timestamp": f"2026-03-0{number}T10:{minute:02}:00Z"}
            return json.dumps(about | {"message": {"role": role, "content": content}}) + "\n"

        edit = {"type": "tool_use", "id": "t", "name": "Write", "input": {"file_path": f"{self.folder}/f{number}.py"}}
        result = {"type": "tool_result", "tool_use_id": "t", "content": "ok"}
        file = self.folder.parent / f"s{number}.jsonl"
        file.write_text(line(0, "user", prompt) + line(20, "assistant", [edit]) + line(40, "user", [result]))
        self.hotmem("save", "--source", str(file), "--name", f"task-{number}")

    def test_tasks_sessions_and_the_graph_are_shown_with_what_is_stale_or_waiting(self) -> None:
        subprocess.run(["git", "init", "-q"], cwd=self.folder, env=self.env, check=True)
        self.hotmem("init", "--consent", "yes")
        self.session(1, "Move the job queue to SQS")
        self.session(3, f"Fix the page that shows {HOSTILE[0]}")
        (self.folder / "queue.py").write_text("send()")
        problem = self.record("problem", "Jobs are lost on deploy")
        options = ["--option", "SQS", "--option", "Redis"]
        options = self.record("options", "Where to keep jobs", "--based-on", problem, *options)
        why = ["--rationale", "It is managed", "--chosen"]
        decision = self.record("decision", "Queue jobs in SQS", "--link", f"selects:{options}", *why, "SQS")
        self.record("decision", HOSTILE[0], "--agent", "--based-on", problem, *why, "Redis")
        self.record("evidence", "No job was lost", "--supports", decision, "--use", "2.0", "--valid-until", "30d")
        self.record("code_link", "--file", "queue.py", "--implements", decision)
        (self.folder / "queue.py").write_text("push()")
        self.hotmem("log", "--html", "page.html")

        page = self.open()
        expect(page.locator("article")).to_have_count(2)
        expect(page.locator(".lanes rect")).to_have_count(2)
        expect(page.locator(".graph path")).to_have_count(5)
        expect(page.locator(".node.wait bdi")).to_have_text(HOSTILE[0])
        columns = [node.bounding_box()["x"] for node in page.locator(".node").all()]
        self.assertEqual((len(set(columns)), columns), (5, sorted(columns)))
        page.locator(".node.bad").press("Enter")
        expect(page.locator("tr:target")).to_contain_text("queue.py")
        self.check_layouts("project")

"""Opening a page in headless Chromium, and reading it as text."""

import html
import json
import os
import re
import subprocess

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --enable-logging=stderr --dump-dom"""


def opened(page, scratch):
    """The page as Chromium built it, its console messages, and the requests that it made."""
    log = scratch / "net.json"
    command = ["chromium", *FLAGS.split(), f"--user-data-dir={scratch / 'profile'}"]
    command += [f"--log-net-log={log}", *["--no-sandbox"] * (os.geteuid() == 0), page.as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300)
    # The browser's own requests have no origin, and a file's have the origin "null".
    started = [event.get("params", {}) for event in json.loads(log.read_text())["events"]]
    requests = [each["url"] for each in started if each.get("initiator") == "null"]
    return done.stdout, [line for line in done.stderr.splitlines() if "CONSOLE" in line], requests


def text(page, section):
    """The words of one section, with a bar after each cell of a table."""
    inner = re.search(rf'<section id="{section}">(.*?)</section>', page.read_text("utf-8"), re.S)[1]
    words = re.sub(r"<[^>]*>", "", re.sub(r"</t[dh]>", " | ", inner).replace("<br>", " "))
    return " ".join(html.unescape(words).split())

"""Opens each example's report in headless Chromium. A request or a console message fails.

PYTHONPATH=tests python benchmarks/reports.py NEW_FOLDER
"""

import sys
from pathlib import Path

from support import browser
from support.golden import BOARD, stored_example

for name in BOARD:
    project = stored_example(name, Path(sys.argv[1], name).resolve())
    page, messages, requests = browser.opened(project.report(), project.folder / "build")
    assert f"<title>{name}: design report" in page and "<img " in page
    assert (messages, requests) == ([], [])
    print(f"{name}: {page.count('<img ')} charts, no request and no message", flush=True)

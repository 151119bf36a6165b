"""Makes the pictures in docs/images again, from a new installation with the demo.

.venv/bin/python scripts/screenshots.py
"""

import base64
import io
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

IMAGES = Path(__file__).parent.parent / "docs/images"
PASSWORD = secrets.token_urlsafe()
WIDTH = 1280
AUDIENCE = "Lapsed VIP"
HEADLINE = (
    'gender = male and age = 18-24 and (keywords in ("iPhone 6S", "iPhone 6S Plus") within 14 days '
    "or interests has all (Gadgets, Gaming)) and spend >= 50 and not list Staff"
)


@contextmanager
def running_site() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as home:
        # No other setting is passed on: one could point at real data.
        settings = {"MEESEEKS_HOME": home, "MEESEEKS_ADMIN_PASSWORD": PASSWORD, "PATH": os.environ["PATH"]}
        command = [sys.executable, "-m", "audience_site", "up", "--port", str(port)]
        with subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True) as site:
            try:
                if not any("is ready" in line for line in site.stdout or ()):
                    sys.exit("The site did not start.")
                yield f"http://127.0.0.1:{port}"
            finally:
                site.terminate()


def shoot(page: Page, name: str, height: int) -> None:
    """Saves it with a palette, which keeps the file small."""
    page.set_viewport_size({"width": WIDTH, "height": height})
    page.mouse.move(0, 0)
    page.evaluate("document.activeElement.blur(), scrollTo(0, 0)")
    page.wait_for_load_state("networkidle")
    picture = Image.open(io.BytesIO(page.screenshot(animations="disabled"))).convert("RGB")
    picture.quantize(256, dither=Image.Dither.NONE).save(IMAGES / f"{name}.png", optimize=True)


def sign_in(page: Page) -> None:
    page.goto("/login/")
    page.fill("[name=username]", "admin")
    page.fill("[name=password]", PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="Explore the demo").click()


def open_tab(page: Page, tab: str) -> None:
    page.goto("/d/demo/audiences/")
    page.get_by_role("link", name=AUDIENCE, exact=True).click()
    page.get_by_role("navigation", name="This audience").get_by_role("link", name=tab).click()


def builder(page: Page) -> None:
    page.goto(f"/d/demo/audiences/new/?q={HEADLINE}")
    page.get_by_label("Name", exact=True).fill("Young gadget buyers")
    page.get_by_label("Description", exact=True).fill(
        "Men aged 18-24 who are into phones or games, and have bought before."
    )
    expect(page.get_by_role("heading", name="Most distinctive")).to_be_visible()
    shoot(page, "builder", 860)


def template(page: Page) -> None:
    page.goto("/d/demo/audiences/new/")
    page.get_by_role("link", name=re.compile("^VIP")).click()
    page.get_by_role("button", name="Edit as text").click()
    text = page.get_by_role("dialog").get_by_role("textbox")
    text.fill(f"{text.input_value()} and not orders is set within 90 days")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_text("who have no orders in the last 90 days")).to_be_visible()
    page.get_by_label("Name", exact=True).fill(AUDIENCE)
    shoot(page, "template", 518)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("navigation", name="This audience")).to_be_visible()


def insights(page: Page) -> None:
    open_tab(page, "Insights")
    expect(page.get_by_role("heading", name="Most distinctive")).to_be_visible()
    shoot(page, "insights", 1045)


def person(page: Page) -> None:
    open_tab(page, "Members")
    page.locator(".members td a").first.click()
    shoot(page, "person", 712)


def experiment(page: Page) -> None:
    open_tab(page, "Experiments")
    page.get_by_label("Name of the split").fill("Win-back")
    page.get_by_label("Seed").fill("1")
    page.get_by_role("button", name="Save the split").click()
    shoot(page, "experiment", 875)
    page.get_by_role("link", name="Export the groups").click()
    with page.expect_response("**/preview/"):
        page.get_by_label("Google Customer Match").check()
    shoot(page, "export", 480)


def sync(page: Page) -> None:
    """The sync is never started, so nothing calls the webhook."""
    page.goto("/destinations/new/webhook/")
    page.get_by_label("Name", exact=True).fill("CRM")
    page.fill("[name=url]", page.url)
    page.fill("[name=secret]", f"whsec_{base64.b64encode(secrets.token_bytes()).decode()}")
    page.get_by_role("button", name="Save", exact=True).click()
    open_tab(page, "Syncs")
    page.get_by_role("link", name="CRM").click()
    page.get_by_label("email", exact=True).check()
    page.get_by_role("button", name="See what would be sent").click()
    expect(page.get_by_text("Would be sent", exact=True)).to_be_visible()
    shoot(page, "sync", 570)


def campaigns(page: Page) -> None:
    for link, name, height in (("This week", "priorities", 440), ("Gadget newsletter", "results", 855)):
        page.goto("/d/demo/campaigns/")
        page.get_by_role("link", name=link, exact=True).click()
        shoot(page, name, height)


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    with running_site() as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(base_url=address, device_scale_factor=1.5)
        page.on("dialog", lambda question: question.accept())  # about leaving the unsaved audience
        for step in (sign_in, builder, template, insights, person, experiment, sync, campaigns):
            step(page)


if __name__ == "__main__":
    main()

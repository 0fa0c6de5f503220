"""Debian's Chromium, without a display or a network."""

import os
from pathlib import Path

from selenium import webdriver


def open_chromium() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    options.binary_location = "/usr/bin/chromium"
    # The sandbox cannot start as root, as in a container.
    for flag in (
        "headless",
        "no-sandbox",
        "disable-gpu",
        "disable-dev-shm-usage",
        "window-size=1280,1000",
    ):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    # The driver listens on loopback, where no proxy leads.
    os.environ["no_proxy"] = "localhost"
    return webdriver.Chrome(options, webdriver.ChromeService("/usr/bin/chromedriver"))


def show(browser: webdriver.Chrome, file: str) -> None:
    browser.get(Path(file).resolve().as_uri())

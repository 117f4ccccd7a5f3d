"""A dashboard server and a Chromium driver, for the dashboard benchmark and the browser tests."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from playwright.sync_api import Browser, Locator, Playwright
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

REPOSITORY_ROOT = Path(__file__).parents[1]
_DEFAULT_SERVER_COMMAND = (sys.executable, "-m", "segmentation", "--no-browser", "--port")
_MAX_CONNECTION_ATTEMPTS = 600
_CONNECTION_RETRY_SECONDS = 0.1
_ACTION_TIMEOUT_MS = 30_000
_UPLOAD_START_TIMEOUT_MS = 15_000
_MAX_FILE_SELECTION_ATTEMPTS = 3
_RERUN_TIMEOUT_SECONDS = 60
_RERUN_POLL_INTERVAL_MS = 2
_IS_RENDERED_SCRIPT = """new Promise(requestAnimationFrame).then(
  () => document.querySelector("[data-test-script-state=notRunning]") !== null)"""


def find_chromium() -> str | None:
    """Return the path of a Chromium or Chrome executable on PATH, or None."""
    for name in ("chromium", "chromium-browser", "google-chrome"):
        if path := shutil.which(name):
            return path
    return None


def launch_browser(playwright: Playwright) -> Browser:
    """Launch headless Chromium with its background network requests disabled."""
    arguments = ["--disable-background-networking", "--disable-component-update"]
    return playwright.chromium.launch(executable_path=find_chromium(), args=arguments)


class DashboardServer:
    """A context manager that runs the dashboard on a free loopback port.

    The server's log and data directory are in `working_directory`. `command`, to which the port
    is appended, replaces the default command and runs without the repository on PYTHONPATH.
    """

    def __init__(
        self,
        working_directory: Path,
        command: Sequence[str] = (),
        extra_environment: Mapping[str, str] = {},
    ) -> None:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port: int = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/"
        self.working_directory = working_directory
        self.log_path = working_directory / "log"
        self._command = list(command)
        self._extra_environment = dict(extra_environment)

    def __enter__(self) -> Self:
        environment = os.environ | {"SEGMENTATION_DATA_DIR": str(self.working_directory / "data")}
        environment |= self._extra_environment
        environment["PYTHONPATH"] = "" if self._command else str(REPOSITORY_ROOT)
        command = self._command or _DEFAULT_SERVER_COMMAND
        with self.log_path.open("a") as log_file:
            self.process = subprocess.Popen(
                [*command, str(self.port)],
                cwd=self.working_directory,
                env=environment,
                stdout=log_file,
                stderr=log_file,
            )
        for _ in range(_MAX_CONNECTION_ATTEMPTS):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return self
            time.sleep(_CONNECTION_RETRY_SECONDS)
        self.process.kill()
        raise RuntimeError(
            f"The server is not listening on port {self.port} after {_MAX_CONNECTION_ATTEMPTS} "
            f"connection attempts. Its log:\n{self.log_path.read_text()}"
        )

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def restart(self) -> None:
        """Kill the server and start it again, with the same port and data directory."""
        self.__exit__()
        self.__enter__()


class BrowserDriver:
    """One page in an isolated browser context. Each action waits for the rerun that it triggers."""

    def __init__(
        self,
        browser: Browser,
        url: str,
        viewport_width: int = 1366,
        dark_mode: bool = False,
        headers: Mapping[str, str] = {},
    ) -> None:
        context = browser.new_context(
            viewport={"width": viewport_width, "height": 900},
            color_scheme="dark" if dark_mode else "light",
            extra_http_headers=dict(headers),
        )
        context.set_default_timeout(_ACTION_TIMEOUT_MS)
        self.page = context.new_page()
        self.request_urls: list[str] = []
        self.received_bytes = 0
        self._finished_run_count = 0
        context.on("request", lambda request: self.request_urls.append(request.url))
        self.page.on(
            "websocket",
            lambda websocket: websocket.on("framereceived", self._handle_websocket_frame),
        )
        self.load_url(url)

    def _handle_websocket_frame(self, frame: bytes | str) -> None:
        self.received_bytes += len(frame)
        message = ForwardMsg.FromString(frame if isinstance(frame, bytes) else b"")
        if (
            message.HasField("script_finished")
            and message.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY
        ):
            self._finished_run_count += 1

    def load_url(self, url: str) -> None:
        self.run_and_wait(lambda: self.page.goto(url))

    def _wait_for_rerun(self, previous_run_count: int) -> None:
        """Wait until more than `previous_run_count` runs have finished and the page has rendered.

        Runs are counted from the server's messages, because the DOM may not reflect a short run.
        """
        deadline = time.monotonic() + _RERUN_TIMEOUT_SECONDS
        while self._finished_run_count <= previous_run_count or not self._is_rendered():
            if time.monotonic() > deadline:
                raise TimeoutError(
                    f"The page did not finish rendering within {_RERUN_TIMEOUT_SECONDS} s."
                )
            self.page.wait_for_timeout(_RERUN_POLL_INTERVAL_MS)

    def _is_rendered(self) -> bool:
        return bool(self.page.evaluate(_IS_RENDERED_SCRIPT))

    def run_and_wait(self, action: Callable[[], object]) -> None:
        """Call `action`, and wait for the Streamlit rerun that it triggers."""
        previous_run_count = self._finished_run_count
        action()
        self._wait_for_rerun(previous_run_count)

    def find_page_link(self, name: str) -> Locator:
        return self.page.get_by_test_id("stSidebarNav").get_by_role("link", name=name)

    def open_page(self, name: str) -> None:
        self.run_and_wait(lambda: self.find_page_link(name).dispatch_event("click"))

    def open_tab(self, name: str) -> None:
        self.run_and_wait(self.page.get_by_role("tab", name=name, exact=True).click)

    def click_text(self, text: str) -> None:
        """Click the first visible element whose text is exactly `text`."""
        self.run_and_wait(
            self.page.get_by_text(text, exact=True).locator("visible=true").first.click
        )

    def find_input(self, key: str) -> Locator:
        """Return the input whose Streamlit key starts with `key`."""
        return self.page.locator(f'[class*="st-key-{key}"] input')

    def enter_text(self, text_input: Locator, text: str) -> None:
        """Replace the value of `text_input` with `text`, and press Enter."""
        text_input.fill(text)
        self.run_and_wait(lambda: text_input.press("Enter"))

    def select_file(self, path: Path) -> None:
        """Select `path` in the first file input, and wait for its upload to start.

        Streamlit can ignore a selection in the moment after the input appears, so this retries.
        """
        for _ in range(_MAX_FILE_SELECTION_ATTEMPTS):
            with suppress(PlaywrightTimeoutError):
                with self.page.expect_request(
                    lambda request: request.method == "PUT", timeout=_UPLOAD_START_TIMEOUT_MS
                ):
                    self.page.locator("input[type=file]").first.set_input_files(path)
                return
        raise TimeoutError(f"The upload of {path} did not start.")

    def upload_file(self, path: Path, expected_text: str) -> None:
        """Upload `path` to the first file input, and wait until `expected_text` appears."""
        self.run_and_wait(lambda: self.select_file(path))
        self.page.get_by_text(expected_text).first.wait_for()
        self._wait_for_rerun(previous_run_count=0)

    def download_file(self, label: str) -> bytes:
        """Click the button named `label`, and return the content of the downloaded file."""
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=label).click()
        return Path(download.value.path()).read_bytes()

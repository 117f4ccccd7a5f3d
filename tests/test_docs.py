"""The documentation's examples run, its links resolve, and it covers the public interface."""

import re
import shlex
import shutil

import pytest

import segmentation as sg
from segmentation.cli import main
from tests.support.tables import REPOSITORY_ROOT

README_PATH = REPOSITORY_ROOT / "README.md"
REFERENCE_PATH = REPOSITORY_ROOT / "docs" / "reference.md"
PAGE_PATHS = [README_PATH, *sorted((REPOSITORY_ROOT / "docs").glob("*.md"))]
# Captures the path and the anchor of a Markdown link.
LINK_PATTERN = re.compile(r"\]\(([^)#]+)#?([^)]*)\)")


def read_code_blocks(page_path, language):
    """Return the page's fenced code blocks in `language`, concatenated."""
    page_text = page_path.read_text(encoding="utf-8")
    return "".join(re.findall(rf"```{language}\n(.*?)```", page_text, re.DOTALL))


def find_links():
    """Return (page path, target path, anchor) for each link in the documentation."""
    return [
        (page_path, page_path.parent / relative_path, anchor)
        for page_path in PAGE_PATHS
        for relative_path, anchor in LINK_PATTERN.findall(page_path.read_text(encoding="utf-8"))
    ]


@pytest.mark.parametrize("page_path", [README_PATH, REFERENCE_PATH], ids=lambda path: path.name)
def test_examples_run(cli, tmp_path, page_path):
    shutil.copytree(REPOSITORY_ROOT / "data", tmp_path / "data")
    shell_code = read_code_blocks(page_path, "sh")
    command_lines = re.findall(r"^segmentation ([a-z].*)", shell_code, re.MULTILINE)
    assert command_lines
    for command_line in command_lines:
        result = cli(*shlex.split(command_line))
        assert result.exit_code == 0, f"{command_line}\n{result.output}"
    # The Python examples must write this file again.
    (tmp_path / "segments.csv").unlink()
    exec(read_code_blocks(page_path, "python"), {})
    assert len(sg.read_table("segments.csv")) == 1_000


def test_reference_mentions_every_public_name_and_flag():
    reference_text = REFERENCE_PATH.read_text(encoding="utf-8")
    flags = [
        flag
        for command in main.commands.values()
        for parameter in command.params
        for flag in parameter.opts
        if flag.startswith("-")
    ]
    assert flags
    undocumented_names = [
        name for name in [*sg.__all__, *flags] if not re.search(rf"[`.]{name}\b", reference_text)
    ]
    assert undocumented_names == []


def test_public_names_are_not_aliases():
    assert [getattr(sg, name).__name__ for name in sg.__all__] == list(sg.__all__)


def test_link_targets_exist():
    links = find_links()
    assert links
    for page_path, target_path, _ in links:
        assert target_path.exists(), f"{page_path.name} links to {target_path}"


def test_link_anchors_match_a_heading():
    anchored_links = [(page, target, anchor) for page, target, anchor in find_links() if anchor]
    assert anchored_links
    for page_path, target_path, anchor in anchored_links:
        heading = f"# {anchor.replace('-', ' ')}\n"
        target_text = target_path.read_text(encoding="utf-8").lower()
        assert heading in target_text, f"{page_path.name} links to {target_path.name}#{anchor}"

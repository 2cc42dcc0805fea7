"""The manual agrees with the program and with the tree."""

import functools
import re
import subprocess

import podprof
import pytest
from podprof import BINARY, ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```.*?^```$", re.M | re.S)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@functools.cache
def help_text(command):
    return podprof.run(*command.split(), "--help").stdout


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each link into the project, as its file and its anchor."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_the_command_reference_is_current():
    made = subprocess.check_output([ROOT / "deploy/install/command_reference", BINARY], text=True)
    assert "## capture" in made and "### debug first-nan" in made
    assert (ROOT / "docs/commands.md").read_text() == made, "run ./dev docs"


@each_page
def test_links_resolve(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path), f"{path.name} has no heading #{anchor}"


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {path for path, _ in links(PAGES[0])}


@each_page
def test_named_source_files_exist(page):
    folders = "cli|collector|common|demo|deploy|merge|net|proto|tests|tracer|web|worker"
    named = re.findall(rf"`((?:{folders})/[a-z0-9_/.-]*)`", prose(page))
    assert [name for name in named if not (ROOT / name).exists()] == []


@each_page
def test_examples_use_options_that_exist(page):
    commands = "|".join(re.findall(r"^  ([a-z-]+) ", help_text(""), re.M))
    text = page.read_text().replace("\\\n", " ")
    pattern = rf"podprof (debug [a-z][a-z-]*|{commands}) ((?:(?! -- )[^`|&;#\n])*)"
    for command, arguments in re.findall(pattern, text):
        offered = re.findall(r"--[a-z-]+", help_text(command))
        unquoted = re.sub(r"'[^']*'", "", arguments)
        assert set(re.findall(r"--[a-z-]+", unquoted)) <= set(offered), f"{command} {arguments}"


def test_troubleshooting_quotes_messages_that_the_program_has():
    entries = re.findall(r"^- ((?:`[^`]+`,?\s*)+):", prose(ROOT / "docs/troubleshooting.md"), re.M)
    messages = re.findall(r"`([^`]+)`", " ".join(entries))
    program = BINARY.read_bytes()
    assert len(messages) >= 20
    assert [message for message in messages if message.encode() not in program] == []

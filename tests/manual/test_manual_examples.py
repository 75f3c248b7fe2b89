"""The examples of the README and the manual run as they are written, and their links lead somewhere."""

import contextlib
import re
import shlex
import sys

import pytest

from serving import ROOT, Server
from workers import Worker

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Its statements build on each other, and tests/tables/test_table_manual.py runs them.
WRITING_TABLES = "writing-tables.md"
# `make test` and `make check-install` run these.
BUILDERS = {"cargo", "make", "maturin", "pip"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def examples(language, leave_out=None):
    pages = [page for page in PAGES if page.name != leave_out]
    return [pytest.param(block, id=page.name) for page in pages for block in blocks(page, language)]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def without_listen(flags):
    """The tests' servers choose a free port on loopback."""
    at = flags.index("--listen") if "--listen" in flags else len(flags)
    return flags[:at] + flags[at + 2 :]


@pytest.mark.parametrize("example", examples("sql", leave_out=WRITING_TABLES))
def test_the_statements_run(reader, example):
    printed = reader.sql(reader.adapt(example))
    assert printed or "SELECT" not in example


@pytest.mark.parametrize("example", examples("sh"))
def test_the_commands_run(reader, example, monkeypatch):
    monkeypatch.chdir(reader.folder)
    monkeypatch.setattr(reader, "variables", dict(reader.variables))
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    with contextlib.ExitStack() as servers:
        addresses = []
        for line in reader.adapt(example).splitlines():
            match shlex.split(line, comments=True):
                case ["make", target]:
                    assert target in targets
                case ["export", variable]:
                    reader.variables[variable.partition("=")[0]] = "a-token-for-the-manual"
                case [program, *_] if program.rpartition("/")[2] != "nilas":
                    assert program in BUILDERS
                case [_, "serve", *flags]:
                    servers.enter_context(Server(reader.binary, *without_listen(flags), **reader.variables))
                case [_, "worker", *flags]:
                    workers = [Worker(reader.binary, *without_listen(flags), **reader.variables) for _ in range(2)]
                    addresses = [servers.enter_context(worker).address for worker in workers]
                case [_, "--workers", _, *flags]:
                    assert "delivered" in reader.run(reader.binary, "--workers", ",".join(addresses), *flags)
                case [_, *flags] if "--output" in flags:
                    reader.run(reader.binary, *flags)
                    assert (reader.folder / flags[flags.index("--output") + 1]).stat().st_size > 0
                case [_, *flags]:
                    assert reader.run(reader.binary, *flags, typed="SELECT 1;")


def test_the_servers_client_runs(reader):
    (example,) = blocks(ROOT / "docs/server.md", "python")
    with Server(reader.binary, "-t", f"orders={reader.folder}/examples/orders") as server:
        assert "('paid', " in reader.run(sys.executable, "-c", example.replace("32010", str(server.port)))


def test_inspect_prints_what_the_manual_shows(reader):
    (example,) = blocks(ROOT / "docs/history.md", "text")
    command, _, shown = example.partition("\n")
    assert reader.run(reader.binary, *shlex.split(command)[2:]) == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"

"""What every command shares."""

from importlib.metadata import version

import pytest
from typer.testing import CliRunner

from langmem_plus._cli import app


def test_the_version():
    result = CliRunner().invoke(app, ["--version"])
    assert (result.exit_code, result.stdout) == (0, f"langmem-plus {version('langmem-plus')}\n")


@pytest.mark.parametrize("command", [["remember", "Likes tea."], ["mcp"], ["chat", "--model", "x"]])
def test_a_bad_scope_makes_no_folder(tmp_path, command):
    result = CliRunner().invoke(app, [*command, "--scope", "", "--memory", str(tmp_path / "new")])
    assert "A scope label must be" in result.stderr
    assert not (tmp_path / "new").exists()


def test_advice_names_a_command_and_not_a_method(ada, location):
    fact = ada.remember("Likes tea.")
    result = CliRunner().invoke(app, ["approve", fact.id, "--scope", "ada", "--memory", str(location)])
    assert "Take the id from `langmem-plus pending`." in result.stderr

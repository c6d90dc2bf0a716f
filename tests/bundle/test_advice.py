import shlex
import sys

from toolkiln.server.extension import advised


def test_an_error_that_names_a_command_says_what_to_type(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/Claude Extensions/python")
    error, advice = advised("Run `toolkiln setup`.").split("\n\n")
    assert error == "Run `toolkiln setup`."
    assert shlex.split(advice.split("`")[1]) == ["/Claude Extensions/python", "-m", "toolkiln"]


def test_other_errors_are_left_alone():
    assert advised("There is no column 'toolkiln'.") == "There is no column 'toolkiln'."

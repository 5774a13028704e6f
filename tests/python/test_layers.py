"""Imports run one way, down the table in docs/architecture.md, and flags belong to the command line."""

import re
import subprocess

from conftest import BINARY, ROOT


def test_a_module_imports_only_those_before_it():
    table = (ROOT / "docs" / "architecture.md").read_text().split("| In `src/` |")[1].split("\n\n")[0]
    order = [name for row in table.splitlines()[2:] for name in re.findall(r"`(\w+)`", row.split("|")[1])]
    library = (ROOT / "src" / "lib.rs").read_text()
    assert sorted(order) == sorted(re.findall(r"mod (\w+);", library))

    exports = re.findall(r"pub use (\w+)::([^;]+);", library)
    home = {name: module for module, names in exports for name in re.findall(r"\w+", names)}
    home |= dict(zip(order, order, strict=True))
    for path in (ROOT / "src").rglob("*.rs"):
        own = path.relative_to(ROOT / "src").parts[0].removesuffix(".rs")
        code = re.sub(r"//.*", "", path.read_text().split("#[cfg(test)]\nmod tests {")[0])
        if own in order and path.name != "tests.rs":
            used = re.findall(r"\w+", " ".join(re.findall(r"\bcrate::(\w+|\{[^}]*\})", code)))
            assert [name for name in used if order.index(home[name]) > order.index(own)] == [], path


def test_only_the_command_line_has_flags_and_each_option_in_a_message_is_one():
    def flags(*words):
        return subprocess.run([BINARY, *words, "--help"], capture_output=True, text=True, check=True).stdout

    commands = re.findall(r"^  (\w+)  ", flags().split("Options")[0], re.MULTILINE)
    known = set(re.findall(r"--([a-z-]+)", "".join(flags(name) for name in commands if name != "help")))
    known |= {"models", "params"}
    for path in (ROOT / "src").rglob("*.rs"):
        code = path.read_text().split("#[cfg(test)]\nmod tests {")[0]
        if path.parent.name != "cli" and path.name != "tests.rs":
            assert not re.findall(r"\bclap\b|(?<![\w-])--[a-z]{2}|\be?println!", code), path
            assert {name.replace("_", "-") for name in re.findall(r"‹(\w+)›", code)} <= known, path

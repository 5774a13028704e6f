"""Imports run one way: down the table in docs/architecture.md."""

import re

from conftest import ROOT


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

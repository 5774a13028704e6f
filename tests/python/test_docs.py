"""Runs the examples of each page in their order, on files with the names that they use."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from conftest import ROOT

PAGES = [ROOT / "README.md", ROOT / "datasets" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ENVIRONMENT = {
    **os.environ,
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "SLURM_ARRAY_TASK_ID": "0",
}
# Sizes that would take long.
SMALLER = {"10GB": "10MB", "--files 730": "--files 3"}
# These build the project, time it, or need a batch system.
NOT_RUN = re.compile(r"cargo |spanwise bench|benches/|SLURMCluster")
IMPORTS = "import duckdb, json, pandas, polars, pyarrow.parquet\n"


def shell(script, folder):
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, f"{script}\n{done.stderr}"


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("inputs"), np.random.default_rng(0)
    small = "spanwise simulate --sensors 1 --states healthy,softened --loss 0.2"
    shell(f"{small} --files 5 --duration 3min -o archive; {small} --files 1 --seed 1 -o new", folder)
    shell(f"{small} --files 400 --duration 10s --interval 1d -o years", folder)
    np.save(folder / "signal.npy", random.standard_normal(60_000))
    times = pd.date_range("2008-12-11 08:06", periods=90_000, freq="2ms", name="time")
    pd.DataFrame({"deck": random.standard_normal(len(times))}, times).to_csv(folder / "bridge.csv")
    (folder / "s101").mkdir()
    shutil.copy(folder / "bridge.csv", folder / "s101")

    hours = pd.date_range("2019", periods=2400, freq="h", name="time")
    modes = pd.DataFrame(random.standard_normal((2400, 4)), hours, ["f1", "f2", "f3", "temperature"])
    modes[:2000].to_csv(folder / "frequencies.csv")
    modes[2000:].to_csv(folder / "later.csv")
    fields = {"sdn": 737426 + np.arange(2400)[:, None] / 24, "f": modes.values[:, :3], "env": modes.values[:, 2:]}
    scipy.io.savemat(folder / "trackedmodes.mat", {"modes": fields})
    for state, setup in np.ndindex(2, 3):
        (tests := folder / "z24" / f"0{state}" / "avt").mkdir(parents=True, exist_ok=True)
        scipy.io.savemat(tests / f"0{state}setup0{setup}.mat", {"data": random.standard_normal((24_000, 2))})
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_run_and_the_links_lead_somewhere(page, inputs, shared, tmp_path):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            assert anchor in [
                title.lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            ]

    for path in inputs.iterdir():
        if f"simulate -o {path.name}/" not in text:
            (tmp_path / path.name).symlink_to(path)
    for name in ("dam.xlsx", "ThemeA_data_fmt03.xlsx"):
        (tmp_path / name).symlink_to(shared / "dam" / "ThemeA_data_fmt03.xlsx")
    program = IMPORTS
    for language, block in re.findall(r"```(sh|python|csv)\n(.*?)```", text, re.DOTALL):
        for long, short in SMALLER.items():
            block = block.replace(long, short)
        if language == "csv":
            (tmp_path / "s101_states.csv").write_text(block)
        elif not NOT_RUN.search(block):
            program += block if language == "python" else ""
            shell(block if language == "sh" else "", tmp_path)
    (tmp_path / "examples.py").write_text(program)
    shell("python examples.py", tmp_path)

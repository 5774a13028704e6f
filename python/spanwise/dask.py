"""Sweeps on a Dask cluster. Every worker must see the inputs and the output under the same paths."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from . import _extraction, _modal, _native, _spectra
from ._convert import Path, names
from ._extraction import Options
from ._modal import ModesOptions
from ._spectra import SpectraOptions

try:
    from distributed import Client, get_client
except ImportError as error:
    raise ImportError("spanwise.dask needs Dask: pip install 'spanwise[dask]'") from error

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["extract", "modes", "spectra"]

_Sweep = Callable[..., dict[str, Any]]

# Enough for the load to even out. Each shard lists the inputs, so more would cost time.
_SHARDS_PER_THREAD = 16
# What a cluster that has no workers yet is expected to grow to.
_THREADS_TO_COME = 16
_TOTALS = (
    "files",
    "windows",
    "rows",
    "flagged_windows",
    "mixed_label_rows",
    "breaks",
    "samples",
    "dropped_samples",
    "replaced_rows",
    "joined_files",
)


def _shard(
    sweep: _Sweep, inputs: list[Path], output: Path, options: Mapping[str, Any], shard: str | None
) -> dict[str, Any]:
    # Dask runs a task on each of a worker's threads.
    return sweep(inputs, output, {**options, "threads": options.get("threads") or 1}, shard=shard)


def _take_gpu(numbers: Mapping[str, int], dask_worker: Any) -> None:
    os.environ.setdefault("SPANWISE_GPU", str(numbers.get(dask_worker.address, 0)))


def _share_gpus(client: Client, workers: Iterable[str]) -> None:
    """The workers of one machine take its GPUs in turn."""
    seen: Counter[str] = Counter()
    numbers = {}
    for address in sorted(workers):
        host = address.rpartition(":")[0]
        numbers[address], seen[host] = seen[host], seen[host] + 1
    client.run(_take_gpu, numbers, on_error="ignore")


def extract(
    inputs: Path | Iterable[Path],
    output: Path,
    *,
    client: Client | None = None,
    retries: int = 2,
    **options: "Unpack[Options]",
) -> dict[str, Any]:
    """Spreads the files over a cluster, and writes the same folder as the command `spanwise extract`.

    What the folder holds already is not done again, so a call that was cut short can simply be repeated. A file that
    cannot be read is skipped with a warning. The result is the command's summary, over all workers.

    Args:
        inputs: Files, folders and globs.
        output: The folder of Parquet parts.
        client: By default the current one.
        retries: For a share of the files that fails. That of a worker that dies is redone in any case.
        options: Those of `spanwise.extract`. `threads` is for each task, and by default 1.
    """
    return _spread(_extraction.run_sweep, _extraction.job, inputs, output, client, retries, options)


def modes(
    inputs: Path | Iterable[Path],
    output: Path,
    *,
    client: Client | None = None,
    retries: int = 2,
    **options: "Unpack[ModesOptions]",
) -> dict[str, Any]:
    """As `extract`, for the folder of the command `spanwise modes`. The options are those of `spanwise.modes`."""
    if options.get("report") is not None:
        raise TypeError("a cluster draws no `report`; give one file to `spanwise.modes` for that")
    return _spread(_modal.run_sweep, _modal.job, inputs, output, client, retries, options)


def spectra(
    inputs: Path | Iterable[Path],
    output: Path,
    *,
    client: Client | None = None,
    retries: int = 2,
    **options: "Unpack[SpectraOptions]",
) -> dict[str, Any]:
    """As `extract`, for the folder of the command `spanwise spectra`. The options are those of `spanwise.spectra`."""
    return _spread(_spectra.run_sweep, _spectra.job, inputs, output, client, retries, options)


def _spread(
    sweep: _Sweep,
    job: Callable[[Mapping[str, Any]], str],
    inputs: Path | Iterable[Path],
    output: Path,
    client: Client | None,
    retries: int,
    options: Mapping[str, Any],
) -> dict[str, Any]:
    started, client = time.perf_counter(), client or get_client()
    # Workers have a working directory of their own.
    files: list[Path] = [os.path.abspath(path) for path in _extraction.inputs_of(inputs)]
    output, shared = os.path.abspath(output), dict(options)
    if (labels := options.get("labels")) is not None:
        shared["labels"] = os.path.abspath(labels)
    if (features := names(options.get("features"))) is not None:
        shared["features"] = ["@" + os.path.abspath(name[1:]) if name.startswith("@") else name for name in features]

    threads = client.nthreads()
    _share_gpus(client, threads)
    count = _SHARDS_PER_THREAD * (sum(threads.values()) or _THREADS_TO_COME)
    sizes = _native.shard_sizes(files, output, job(shared), count)
    task = partial(_shard, sweep, files, output, shared)
    futures = [
        client.submit(task, f"{index}/{count}", priority=size, retries=retries, pure=False)
        for index, size in sorted(enumerate(sizes), key=lambda shard: -shard[1])
        if size
    ]
    try:
        reports = client.gather(futures)
        # A last run over everything finds nothing to do but the bad files, and lists those in one place.
        whole: dict[str, Any] = client.submit(task, None, retries=retries, pure=False).result()
    finally:
        client.cancel(futures)

    reports.append(whole)
    summary = {**whole, **{name: sum(report[name] for report in reports) for name in _TOTALS}}
    if expected := sum(report.get("expected_bytes", 0) for report in reports):
        summary["expected_bytes"] = expected
    summary["unchanged_files"] = whole["unchanged_files"] + whole["files"] - summary["files"]
    summary["notices"] = list(dict.fromkeys(notice for report in reports for notice in report["notices"]))
    joined: Counter[tuple[str, ...]] = Counter()
    # Where files are joined before they are cut, each run lists all stations. Otherwise it lists those that it read.
    for station in whole["stations"] or [station for report in reports for station in report["stations"]]:
        joined[tuple(station["channels"])] += station["files"]
    summary["stations"] = [{"channels": list(channels), "files": count} for channels, count in joined.items()]
    flags: dict[tuple[str, str], dict[str, Any]] = {}
    for flag in sorted((flag for report in reports for flag in report["flags"]), key=lambda flag: flag["first_source"]):
        flags.setdefault((flag["channel"], flag["flag"]), {**flag, "windows": 0})["windows"] += flag["windows"]
    summary["flags"] = sorted(flags.values(), key=lambda flag: -flag["windows"])
    summary["shapes"] = list({shape["rate"]: shape for report in reports for shape in report["shapes"]}.values())
    summary["seconds"] = time.perf_counter() - started
    summary["samples_per_second"] = summary["samples"] / summary["seconds"]
    _extraction.warn(summary)
    return summary

"""Times each format's reading beside its usual Python reader, on the same files and cores.

    cargo build --release
    pip install -r scripts/requirements.txt
    python benches/readers.py

spanwise is timed as the whole process `spanwise info`, which decodes every sample and checks the clock.
The peers are timed inside Python, after their imports. The files are in the page cache.
Formats that are plain arrays are also read from the disk, beside a loop that only reads their bytes.
"""

import argparse
import os
import subprocess
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import obspy
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pyuff
import scipy.io
import scipy.io.wavfile
from nptdms import ChannelObject, TdmsFile, TdmsWriter
from peers import SPANWISE, in_turns, signal

CHANNELS = 8
RATE = 200
Reader = Callable[[], object]


def files(folder: Path, rows: int) -> Iterator[tuple[str, Path, str, Reader]]:
    """Writes each file, and yields what it is, its path, and its peer's name and call."""
    floats = signal(rows * CHANNELS, RATE).reshape(CHANNELS, rows)
    counts = np.round(floats * 3000).astype(np.int32)
    names = [f"acc{channel}" for channel in range(CHANNELS)]
    times = np.datetime64("2024-01-01", "us") + np.arange(rows) * np.timedelta64(1_000_000 // RATE, "us")
    table = pa.table({"time": times} | dict(zip(names, floats, strict=True)))

    pyarrow.csv.write_csv(table.slice(0, rows // 4), path := folder / "a.csv")
    yield "CSV", path, "pyarrow", partial(pyarrow.csv.read_csv, path)
    pq.write_table(table, path := folder / "a.parquet")
    yield "Parquet", path, "pyarrow", partial(pq.read_table, path)
    np.save(path := folder / "a.npy", floats.T.copy())
    yield "NPY", path, "NumPy", partial(np.load, path)
    scipy.io.wavfile.write(path := folder / "a.wav", RATE, counts.T.astype(np.int16))
    yield "WAV", path, "SciPy", partial(scipy.io.wavfile.read, path)
    for kind, compressed in (("MAT", False), ("MAT, compressed", True)):
        variables = {"data": counts.T[: rows // 4 if compressed else rows] / 3000}
        scipy.io.savemat(path := folder / "a.mat", variables, do_compression=compressed)
        yield kind, path, "SciPy", partial(scipy.io.loadmat, path)
    yield "MAT, compressed", path, "zlib alone", partial(zlib.decompress, path.read_bytes()[136:])
    for kind, compression in (("HDF5", None), ("HDF5, gzip", "gzip")):
        with h5py.File(path := folder / f"{compression}.h5", "w") as file:
            file.create_dataset("data", data=floats.T, compression=compression)
        yield kind, path, "h5py", partial(lambda path: h5py.File(path)["data"][:], path)
    with TdmsWriter(path := folder / "a.tdms") as writer:
        for part in np.array_split(floats, rows // 10_000, axis=1):
            writer.write_segment([ChannelObject("g", name, row) for name, row in zip(names, part, strict=True)])
    yield "TDMS", path, "npTDMS", partial(TdmsFile.read, path)
    traces = [obspy.Trace(row, {"channel": f"HN{i}", "sampling_rate": RATE}) for i, row in enumerate(counts)]
    obspy.Stream(traces).write(path := folder / "a.mseed", encoding="STEIM2", reclen=512)
    yield "miniSEED", path, "ObsPy", partial(obspy.read, path, "MSEED")
    obspy.Trace(floats.ravel(), {"sampling_rate": RATE}).write(str(path := folder / "a.sac"), "SAC")
    yield "SAC", path, "ObsPy", partial(obspy.read, path, "SAC")

    with zipfile.ZipFile(path := folder / "a.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(folder / "a.csv", "a.csv")
    yield "ZIP of a CSV", path, "zipfile, pandas", partial(pd.read_csv, path)
    np.savez_compressed(path := folder / "a.npz", data=counts.T[: rows // 4], fs=RATE)
    yield "NPZ, compressed", path, "NumPy", partial(lambda path: np.load(path)["data"], path)
    yield "NPZ, compressed", path, "unzipping alone", partial(zipfile.ZipFile(path).read, "data.npy")
    for kind, zipped in (("netCDF, packed", False), ("netCDF, packed, zlib", True)):
        with netCDF4.Dataset(path := folder / f"{zipped}.nc", "w") as file:
            file.createDimension("time", rows)
            for name, row in zip(names, floats, strict=True):
                file.createVariable(name, "i2", "time", zlib=zipped, complevel=1).scale_factor = 1 / 3000
                file[name][:] = row
        yield kind, path, "netCDF4", partial(read_netcdf, path)
    for kind, binary, length in (("UFF 58", 0, rows // 32), ("UFF 58b", 1, rows // 8)):
        common = {"type": 58, "func_type": 1, "rsp_dir": 3, "ref_node": 0, "ref_dir": 0, "abscissa_spacing": 1}
        common |= {"binary": binary, "abscissa_spec_data_type": 17, "ordinate_spec_data_type": 12}
        sets = [
            common | {"orddenom_spec_data_type": 0, "rsp_node": node, "data": row, "x": np.arange(length) / RATE}
            for node, row in enumerate(floats[:, :length].astype(float), 1)
        ]
        pyuff.UFF(str(path := folder / f"{binary}.uff")).write_sets(sets, "add")
        yield kind, path, "pyuff", partial(lambda path: pyuff.UFF(str(path)).read_sets(), path)
    head = f"PEER\n\nACCELERATION TIME SERIES IN UNITS OF G\nNPTS={rows // 20 * 5}, DT={1 / RATE} SEC"
    np.savetxt(path := folder / "a.AT2", floats[0, : rows // 20 * 5].reshape(-1, 5), "%14.7E", header=head, comments="")
    yield "PEER", path, "NumPy", partial(np.loadtxt, path, skiprows=4)


def read_netcdf(path: Path) -> object:
    with netCDF4.Dataset(path) as file:
        return [variable[:] for variable in file.variables.values()]


def from_disk(path: Path, read: Reader) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    read()


def read_bytes(path: Path) -> None:
    buffer = bytearray(1 << 20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def show(kind: str, path: Path, ours: Reader, peer: str, theirs: Reader) -> None:
    (our_time, their_time), size = in_turns(ours, theirs), path.stat().st_size / 1e6
    print(f"| {kind} | {size:.0f} | {our_time:.3f} | {peer} | {their_time:.3f} | {their_time / our_time:.2f}x |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=8_000_000)
    print("| Format | MB | Seconds | Peer | Its seconds | Ratio |\n|---|--:|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for kind, path, peer, read in files(Path(folder), parser.parse_args().rows):
            os.sync()
            ours = partial(subprocess.run, [SPANWISE, "info", path], check=True, capture_output=True)
            show(kind, path, ours, peer, read)
            if kind in ("NPY", "WAV", "HDF5", "SAC"):
                bare = partial(from_disk, path, partial(read_bytes, path))
                show(f"{kind}, not cached", path, partial(from_disk, path, ours), "the disk alone", bare)


if __name__ == "__main__":
    main()

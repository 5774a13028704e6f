"""Real files of each format give the numbers that their usual readers give."""

import h5py
import lvm_read
import numpy as np
import obspy
import pandas as pd
import pymseed
import pytest
import scipy.io
import scipy.io.wavfile
from nptdms import TdmsFile

UNTIMED = ("--time-column", "none", "--rate", 1)


def columns(matrix, prefix=""):
    return {f"{prefix}{index}": column for index, column in enumerate(matrix.T)}


def table(path, first, **options):
    frame = pd.read_csv(path, **options).iloc[:, first:]
    return {name: values.to_numpy(float) for name, values in frame.select_dtypes("number").items()}


def lvm(path):
    segment = lvm_read.read(str(path), read_from_pickle=False, dump_file=False)[0]
    named = zip(segment["Channel names"], segment["data"].T, strict=False)
    return {name: values for name, values in named if name not in ("X_Value", "Comment") and np.isfinite(values).any()}


def tdms(path):
    return {channel.name: channel[:] for group in TdmsFile.read(path).groups() for channel in group.channels()}


def mseed3(path):
    traces = pymseed.MS3TraceList(file_name=str(path), unpack_data=True)
    return {".".join(pymseed.sourceid2nslc(trace.sourceid)): np.array(trace[0].np_datasamples) for trace in traces}


def mat73(path):
    file = h5py.File(path)
    arrays = {
        f"raw1.{i}.{field}": file[ref] for field, refs in file["raw1"].items() for i, ref in enumerate(refs[:, 0])
    }
    real = {name: array[:] for name, array in arrays.items() if array.dtype == float and array.size > 2}
    return {f"{name}.{i}": row for name, array in real.items() for i, row in enumerate(array)}


def mseed2(path):
    return {trace.id: trace.data for trace in obspy.read(path)}


READERS = {
    "CR1000_10Hz_flux.dat": (lambda path: table(path, 2, skiprows=[0, 2, 3]), ()),
    "TestLogger_Hourly_1.dat": (lambda path: table(path, 2, skiprows=[0, 2, 3]), ()),
    "ax3test.wav": (lambda path: columns(scipy.io.wavfile.read(path)[1]), ()),
    "b11aTimeSeries.h5": (
        lambda path: columns(h5py.File(path)["MicrophoneData/microphoneDataPa"][:], "MicrophoneData.microphoneDataPa."),
        (),
    ),
    "big_endian.tdms": (tdms, ()),
    "cwru_B028_0_uncompressed.mat": (
        lambda path: {"X048_DE_time": scipy.io.loadmat(path)["X048_DE_time"][:, 0]},
        ("--rate", 12000),
    ),
    "hobo_title_row_bom.csv": (lambda path: table(path, 2, skiprows=1), UNTIMED),
    "long_single_header_multi_ch.lvm": (lvm, ()),
    "multi_time_column.lvm": (lvm, ()),
    "peer_rc_frame_SIMULATED.npy": (lambda path: columns(np.load(path)), ("--rate", 100)),
    "phyphox_semicolon.csv": (lambda path: table(path, 1, sep=";"), ()),
    "raw1.tdms": (tdms, ()),
    "raw_timestamps.tdms": (tdms, ()),
    "reference-testdata-float32.mseed2": (mseed2, ()),
    "reference-testdata-steim1.mseed2": (mseed2, ()),
    "reference-testdata-steim2.mseed2": (mseed2, ()),
    "short.lvm": (lvm, ()),
    "testdata-3channel-signal.mseed2": (mseed2, ()),
    "testdata-3channel-signal.mseed3": (mseed3, ()),
    "testfile2.mat": (mat73, ("--rate", 1)),
    "triaxial_portuguese_header.csv": (lambda path: table(path, 1), ()),
    "with_comments.lvm": (lvm, UNTIMED),
    "with_empty_fields.lvm": (lvm, ()),
}


def assert_same(got, expected):
    assert sorted(got) == sorted(expected)
    for name, values in expected.items():
        # A sample between two missing ones is in no whole pair.
        present = np.r_[False, np.isfinite(values), False]
        np.testing.assert_array_equal(got[name], np.where(present[:-2] | present[2:], values, np.nan), name)


def test_every_file_has_a_reader_here_and_is_found_in_its_folder(shared, spanwise):
    assert spanwise("info", shared / "formats", status=3)["stray_files"] == 0
    assert sorted(READERS) == sorted(path.name for path in (shared / "formats").iterdir())


@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
@pytest.mark.parametrize("name", READERS)
def test_format(name, shared, samples):
    reader, options = READERS[name]
    got = samples(shared / "formats" / name, *options)
    # lvm_read drops the bytes of a name that are not UTF-8.
    assert_same({name.replace("\ufffd", ""): values for name, values in got.items()}, reader(shared / "formats" / name))


def test_the_laboratory_frame(shared, samples):
    paths = sorted((shared / "frame").glob("*/*.mat"))
    assert len(paths) == 75
    for path in paths:
        assert_same(samples(path, "--rate", 500), columns(scipy.io.loadmat(path)["v"], "v."))


def test_the_dams_workbook(shared, samples):
    path = shared / "dam" / "ThemeA_data_fmt03.xlsx"
    assert_same(
        samples(path), {name: values.to_numpy(float) for name, values in pd.read_excel(path).iloc[:, 1:].items()}
    )


@pytest.mark.parametrize(
    ("name", "rate", "start", "unit"),
    [
        ("CR1000_10Hz_flux.dat", 10, "2023-08-01T15:00:00.200", "m/s"),
        ("ax3test.wav", 100, None, None),
        ("long_single_header_multi_ch.lvm", 1024, "2013-08-30T09:18:17.725441", "g"),
        ("raw_timestamps.tdms", 1000, "2024-01-24T01:48:43.068614", None),
        ("short.lvm", 25600, "2013-02-19T09:51:40.727189", "Newtons"),
        ("testdata-3channel-signal.mseed2", 1, "2010-02-27T06:50:00.069539", None),
        ("testdata-3channel-signal.mseed3", 1, "2010-02-27T06:50:00.069539", None),
    ],
)
def test_info(name, rate, start, unit, shared, spanwise):
    recording = spanwise("info", shared / "formats" / name)["files"][0]["recordings"][0]
    assert (recording["rate"], recording["channels"][0]["unit"], recording["breaks"]) == (rate, unit, 0)
    assert (recording["start"] and recording["start"][:26]) == start

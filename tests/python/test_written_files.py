"""Each format's own library writes it in its many layouts, and spanwise reads the same numbers back."""

import struct

import h5py
import numpy as np
import obspy
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.io.wavfile
from nptdms import ChannelObject, TdmsFile, TdmsWriter

DATA = np.random.default_rng(0).integers(0, 100, (70_000, 3))
# Blocks are then far smaller than the files.
SMALL = ("--memory", "40MB")


def assert_columns(got, expected, names=("0", "1", "2")):
    assert list(got) == list(names)
    np.testing.assert_array_equal(np.stack(list(got.values()), 1), expected)


@pytest.mark.parametrize("dtype", ["<f2", "<f4", ">f4", ">f8", "i1", "u1", ">i2", "<u2", "<i4", "<u4", "<i8", ">u8"])
def test_npy_types(dtype, samples, tmp_path):
    np.save(tmp_path / "a.npy", DATA[:500].astype(dtype))
    assert_columns(samples(tmp_path / "a.npy", "--rate", 1), DATA[:500])


@pytest.mark.parametrize("array", [DATA, np.asfortranarray(DATA), DATA.T, DATA.T.copy(), DATA[None]])
def test_npy_layouts(array, samples, tmp_path):
    np.save(tmp_path / "a.npy", array)
    assert_columns(samples(tmp_path / "a.npy", "--rate", 1, *SMALL), DATA)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "f4", "f8"])
def test_wav(dtype, samples, tmp_path):
    scipy.io.wavfile.write(tmp_path / "a.wav", 8000, DATA[:999].astype(dtype))
    assert_columns(samples(tmp_path / "a.wav"), DATA[:999])


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd", "gzip", "lz4", "brotli"])
def test_parquet(compression, samples, spanwise, tmp_path):
    time = pd.date_range("2024-06-01 12:00", periods=5000, freq="4ms", tz="Europe/Zurich")
    columns = {"a": DATA[:5000, 0].astype("i2"), "b": DATA[:5000, 1].astype("f4"), "c": DATA[:5000, 2], "note": "x"}
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table(pd.DataFrame(columns, time)), path, compression=compression, row_group_size=1234)
    assert_columns(samples(path), DATA[:5000], "abc")
    recording = spanwise("info", path)["files"][0]["recordings"][0]
    assert (recording["rate"], recording["start"]) == (250, "2024-06-01T10:00:00")


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    "storage", [{}, {"chunks": True}, {"compression": "gzip", "shuffle": True}, {"compression": "lzf"}]
)
def test_hdf5(storage, transposed, samples, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("deck/acc", data=(DATA.T if transposed else DATA).astype(">f8"), **storage)
        file["deck"].attrs["sampling_rate"] = 200
        file["places"] = [1.0, 2.0, 3.0]
    assert_columns(samples(tmp_path / "a.h5", *SMALL), DATA, [f"deck.acc.{i}" for i in range(3)])


def test_a_file_like_z24s(spanwise, tmp_path):
    (tmp_path / "z24/01/avt").mkdir(parents=True)
    variables = {"data": DATA[:65_536] * 1e-5, "labelshulp": np.array(["R1V ", "R2L ", "R3V "])}
    scipy.io.savemat(tmp_path / "z24/01/avt/01setup05.mat", variables, do_compression=True)
    output = tmp_path / "z24.parquet"
    spanwise("extract", tmp_path / "z24", "--rate", 100, "--window", 8000, "--label-from", "folder", "-o", output)
    table = pd.read_parquet(output)
    assert (set(table.label), list(table.channel[:3]), len(table)) == ({"01"}, ["data.0", "data.1", "data.2"], 24)
    assert table["mean"][2] == pytest.approx(DATA[:8000, 2].mean() * 1e-5, rel=1e-12)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_file_like_kw51s(compressed, spanwise, tmp_path):
    hours, frequencies = np.arange(600), np.where(DATA[:600] < 5, np.nan, DATA[:600])
    modes = {
        "sdn": (737_335 + hours / 24)[:, None],
        "f": frequencies,
        "m": np.ones((600, 3, 4), complex),
        "labels_m": np.array(["a", "b"], object),
        "env": DATA[:600, :2] / 4,
    }
    scipy.io.savemat(tmp_path / "trackedmodes.mat", {"modes": modes}, do_compression=compressed)
    (recording,) = spanwise("info", tmp_path / "trackedmodes.mat")["files"][0]["recordings"]
    names = ["modes.f.0", "modes.f.1", "modes.f.2", "modes.env.0", "modes.env.1"]
    assert [channel["name"] for channel in recording["channels"]] == names
    assert (recording["rate"], recording["start"], recording["breaks"]) == (1 / 3600, "2018-10-02T00:00:00", 0)


def test_a_struct_states_its_rate(spanwise, tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"bearing": {"gs": DATA[:, 0] / 2, "rate": 25, "sr": 97_656, "load": 270}})
    (recording,) = spanwise("info", tmp_path / "a.mat")["files"][0]["recordings"]
    assert (recording["channels"][0]["name"], recording["rate"]) == ("bearing.gs", 97_656)


def test_tdms_with_scales_and_two_rates(samples, spanwise, tmp_path):
    scale = {
        "NI_Number_Of_Scales": 1,
        "NI_Scale[0]_Scale_Type": "Polynomial",
        "NI_Scale[0]_Polynomial_Coefficients_Size": 3,
        **{f"NI_Scale[0]_Polynomial_Coefficients[{i}]": c for i, c in enumerate([0.5, 2.0, 0.25])},
    }
    path = tmp_path / "a.tdms"
    with TdmsWriter(path) as writer:
        for part in np.split(DATA[:6000].astype("i2"), 20):
            fast = ChannelObject("deck", "acc", part[:, 0], {"wf_increment": 0.01} | scale)
            writer.write_segment([fast, ChannelObject("air", "temperature", part[::10, 1], {"wf_increment": 0.1})])
    got, expected = samples(path), TdmsFile.read(path)
    np.testing.assert_array_equal(got["deck.acc"], expected["deck"]["acc"][:])
    np.testing.assert_array_equal(got["air.temperature"], expected["air"]["temperature"][:])

    spanwise("extract", path, "--window", "20s", "--features", "mean", "-o", tmp_path / "long.parquet")
    rows = pd.read_parquet(tmp_path / "long.parquet")
    assert list(rows.rate) == [100, 10] * 3 and list(rows.start_sample / rows.rate) == [0, 0, 20, 20, 40, 40]
    spanwise("extract", path, "--window", "20s", "--features", "mean", "--wide", "-o", tmp_path / "wide.parquet")
    wide = pd.read_parquet(tmp_path / "wide.parquet")
    assert list(wide[["deck.acc__mean", "air.temperature__mean"]].to_numpy().ravel()) == list(rows["mean"])


@pytest.mark.parametrize("bridge", [10183, 10184, 10185, 10188, 10189, 10271, 10272])
def test_tdms_strain_gauges(bridge, samples, tmp_path):
    settings = {
        "Configuration": bridge,
        "Poisson_Ratio": 0.3,
        "Gage_Resistance": 350.0,
        "Lead_Wire_Resistance": 1.2,
        "Initial_Bridge_Voltage": 0.002,
        "Gage_Factor": 2.1,
        "Bridge_Shunt_Calibration_Gain_Adjustment": 1.05,
        "Voltage_Excitation": 2.5,
        "Input_Source": 0xFFFFFFFF,
    }
    scale = {f"NI_Scale[0]_Strain_{name}": value for name, value in settings.items()}
    properties = {"wf_increment": 0.01, "NI_Number_Of_Scales": 1, "NI_Scale[0]_Scale_Type": "Strain"} | scale
    with TdmsWriter(tmp_path / "a.tdms") as writer:
        writer.write_segment([ChannelObject("deck", "gauge", DATA[:100, 0] * 1e-3, properties)])
    expected = TdmsFile.read(tmp_path / "a.tdms")["deck"]["gauge"][:]
    np.testing.assert_allclose(samples(tmp_path / "a.tdms")["gauge"], expected, rtol=1e-9, atol=1e-15)


def test_interleaved_tdms(samples, tmp_path):
    names = [f"/'g'/'{name}'".encode() for name in "abc"]
    objects = b"".join(struct.pack(f"<I{len(n)}sIIIQI", len(n), n, 20, 3, 1, 100, 0) for n in names)
    metadata, data = struct.pack("<I", 3) + objects, DATA[:700].astype("<i4").tobytes()
    first = struct.pack("<4sIIQQ", b"TDSm", 0b101110, 4713, len(metadata) + len(data), len(metadata)) + metadata
    second = struct.pack("<4sIIQQ", b"TDSm", 0b101000, 4713, len(data), 0)
    (tmp_path / "a.tdms").write_bytes(first + data + second + data)
    expected = np.stack([channel[:] for channel in TdmsFile.read(tmp_path / "a.tdms")["g"].channels()], 1)
    assert_columns(samples(tmp_path / "a.tdms", "--rate", 1), expected, "abc")


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize(
    ("encoding", "dtype"), [("STEIM1", "i4"), ("STEIM2", "i4"), ("INT16", "i2"), ("INT32", "i4"), ("FLOAT64", "f8")]
)
def test_miniseed_with_a_gap(encoding, dtype, byteorder, samples, spanwise, tmp_path):
    values = (DATA[:6000, 0] * np.repeat([1, 300, 3], 2000)).astype(dtype)
    start, path = obspy.UTCDateTime("2024-05-05T01:02:03.004005"), tmp_path / "a.mseed"
    parts = [(values[:2500], start), (values[2500:], start + 30)]
    traces = [obspy.Trace(part, {"station": "S", "sampling_rate": 125, "starttime": at}) for part, at in parts]
    obspy.Stream(traces).write(path, encoding=encoding, byteorder=byteorder, reclen=512)
    assert_columns(samples(path), values[:, None], [".S.."])
    recording = spanwise("info", path)["files"][0]["recordings"][0]
    assert (recording["start"], recording["gaps"]) == (
        "2024-05-05T01:02:03.004005",
        [{"sample": 2500, "seconds": 10.008}],
    )


def test_lvm_segments_with_a_pause_between(spanwise, tmp_path):
    def segment(time):
        keys = f"Channels\t1\t\nSamples\t4\t\nDate\t2024/01/02\t\nTime\t{time}\t\nX0\t0\t\nDelta_X\t0.5\t\n"
        return f"\t\n{keys}***End_of_Header***\t\t\nX_Value\tacc\tComment\n" + "\t1.5\n\t2.5\n" * 2

    head = "LabVIEW Measurement\t\nSeparator\tTab\nMulti_Headings\tYes\nX_Columns\tNo\n***End_of_Header***\t\n"
    (tmp_path / "a.lvm").write_text(head + "".join(map(segment, ["10:00:00", "10:00:02", "10:01:00"])))
    recording = spanwise("info", tmp_path / "a.lvm")["files"][0]["recordings"][0]
    assert (recording["samples"], recording["rate"], recording["gaps"]) == (12, 2, [{"sample": 8, "seconds": 56.5}])


def test_labels_from_a_workbook(spanwise, tmp_path):
    pd.DataFrame({"Time": np.arange(400) / 10, "acc": DATA[:400, 0]}).to_excel(tmp_path / "a.xlsx", index=False)
    labels = pd.DataFrame({"Start": [0, 20], "End": [20, 40], "Label": ["before", 2]})
    labels.to_excel(tmp_path / "labels.xlsx", index=False, startrow=2)
    options = ("--window", "10s", "--features", "mean", "--labels", tmp_path / "labels.xlsx")
    spanwise("extract", tmp_path / "a.xlsx", *options, "-o", tmp_path / "a.parquet")
    assert list(pd.read_parquet(tmp_path / "a.parquet").label) == ["before", "before", "2", "2"]

"""Scales, rates and damaged ends, against the library that is each format's reference."""

import io

import h5py
import netCDF4
import numpy as np
import obspy
import pandas as pd
import pytest
import pyuff
import scipy.io
import scipy.io.wavfile
from nptdms import ChannelObject, TdmsFile, TdmsWriter

DATA = np.round(1000 * np.random.default_rng(0).standard_normal((1200, 2)))
START = "2024-03-15T12:00:00"


def recordings(spanwise, path):
    """Each channel's rate, start and samples."""
    (file,) = spanwise("info", path)["files"]
    return {
        channel["name"]: (one["rate"], one["start"], one["samples"])
        for one in file["recordings"]
        for channel in one["channels"]
    }


@pytest.mark.parametrize("zlib", [False, True])
def test_netcdf_gives_what_its_library_does(spanwise, samples, tmp_path, zlib):
    with netCDF4.Dataset(path := tmp_path / "a.nc", "w") as file:
        file.createDimension("time", None)
        file.createDimension("depth", 2)
        file.createVariable("depth", "f4", "depth")[:] = [1, 2]
        file.createVariable("time", "f8", "time")[:] = np.arange(1200) / 7200
        file["time"].units = "hours since 2024-3-15 13:00:00 +01:00"
        packed = file.createVariable("acc", "i2", ("time", "depth"), zlib=zlib, fill_value=-32768)
        packed.setncatts({"scale_factor": 0.25, "add_offset": 9.0})
        packed[:] = np.ma.masked_array(DATA, np.arange(2400).reshape(1200, 2) == 700)
        file.createVariable("late", "f4", "time", zlib=zlib)[:1000] = DATA[:1000, 0]
        expected = {"acc.0": packed[:, 0], "acc.1": packed[:, 1], "late": file["late"][:]}
    assert recordings(spanwise, path) == dict.fromkeys(expected, (2, START, 1200))
    for name, values in samples(path).items():
        np.testing.assert_array_equal(values, expected[name].filled(np.nan))


def test_the_one_index_of_the_newest_hdf5_that_is_not_read_is_named(spanwise, tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w", libver="latest") as file:
        file.create_dataset("x", data=DATA, compression="gzip", maxshape=(None, None))
    assert "two unlimited axes" in spanwise("extract", path, "--rate", 10, "-o", tmp_path / "f.parquet", status=1)


@pytest.mark.parametrize("layout", [{"chunks": (1200, 2)}, {"chunks": (64, 1)}, {"maxshape": (None, 2)}])
@pytest.mark.parametrize("track_order", [False, True])
def test_each_chunk_index_of_the_newest_hdf5(samples, tmp_path, layout, track_order):
    with h5py.File(path := tmp_path / "a.h5", "w", libver="latest") as file:
        data = file.create_dataset("x", data=DATA, compression="gzip", track_order=track_order, **layout)
        data.attrs.update({f"remark {number}": "." * 200 for number in range(6)})
    np.testing.assert_array_equal(np.c_[tuple(samples(path, "--rate", 1).values())], DATA)


@pytest.mark.parametrize(("precision", "offset"), [(24, 0), (24, 8), (14, 2)])
def test_integers_narrower_than_their_storage(samples, tmp_path, precision, offset):
    kind = h5py.h5t.STD_I32LE.copy()
    kind.set_precision(precision)
    kind.set_offset(offset)
    kind.set_size(4)
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        h5py.Dataset(h5py.h5d.create(file.id, b"x", kind, h5py.h5s.create_simple((1200,))))[:] = DATA[:, 0].astype("i4")
    np.testing.assert_array_equal(samples(path, "--rate", 1)["x"], DATA[:, 0])


def save(path, arrays):
    if path.suffix == ".mat":
        scipy.io.savemat(path, arrays)
    elif path.suffix == ".npz":
        np.savez(path, **arrays)
    else:
        with h5py.File(path, "w") as file:
            for name, values in arrays.items():
                file.create_dataset(name, data=values, compression="gzip" if np.ndim(values) else None)


@pytest.mark.parametrize("kind", ["mat", "npz", "h5"])
def test_each_array_takes_the_rate_that_is_meant_for_it(spanwise, tmp_path, kind):
    arrays = {"acc1": DATA[:, 0], "acc2": DATA[:, 1], "strain": DATA[:600, 0], "fs1": 100, "fs2_kHz": 2}
    save(path := tmp_path / f"a.{kind}", arrays | {"strain_dt_ms": 20})
    rates = {name: found[0] for name, found in recordings(spanwise, path).items()}
    assert rates == {"acc1": 100, "acc2": 2000, "strain": 50}


@pytest.mark.parametrize("kind", ["mat", "npz", "h5"])
def test_an_array_with_three_axes_is_a_recording_for_each_slice(spanwise, tmp_path, kind):
    slices = DATA.reshape(3, 400, 2)
    save(path := tmp_path / f"a.{kind}", {"x": slices.transpose(1, 2, 0) if kind == "mat" else slices, "fs": 100})
    spanwise("extract", path, "--window", "all", "--features", "mean", "-o", tmp_path / "f.parquet")
    np.testing.assert_allclose(pd.read_parquet(tmp_path / "f.parquet")["mean"], slices.mean(1).ravel(), atol=1e-4)


def test_the_dates_of_an_npz_are_its_clock(spanwise, tmp_path):
    np.savez(path := tmp_path / "a.npz", x=DATA[:, 0], at=pd.date_range(START, periods=1200, freq="4ms").values)
    assert recordings(spanwise, path) == {"x": (250, START, 1200)}


@pytest.mark.parametrize(("binary", "even"), [(0, 1), (0, 0), (1, 1)])
def test_uff_gives_what_pyuff_does(spanwise, samples, tmp_path, binary, even):
    common = {"type": 58, "rsp_dir": -3, "ref_node": 0, "ref_dir": 0, "abscissa_spacing": even, "binary": binary}
    common |= {"abscissa_spec_data_type": 17, "ordinate_spec_data_type": 12, "orddenom_spec_data_type": 0}
    sets = [
        common | {"func_type": kind, "rsp_node": node, "data": DATA[:1199, 0] / -node, "x": np.arange(1199) / 1024}
        for node, kind in ((1, 1), (2, 2), (4, 1))
    ]
    pyuff.UFF(str(path := tmp_path / "a.uff")).write_sets(sets, "add")
    assert recordings(spanwise, path) == dict.fromkeys(["1:-Z", "4:-Z"], (1024, None, 1199))
    for found, expected in zip(samples(path).values(), pyuff.UFF(str(path)).read_sets()[::2], strict=True):
        np.testing.assert_array_equal(found, expected["data"])


@pytest.mark.parametrize("order", "<>")
def test_sac_gives_what_obspy_does(spanwise, samples, tmp_path, order):
    header = {"station": "DAM", "channel": "HNZ", "sampling_rate": 200, "starttime": START + ".123456"}
    obspy.Trace(DATA[:, 0].astype("f4"), header).write(str(path := tmp_path / "a.sac"), "SAC", byteorder=order)
    assert recordings(spanwise, path) == {".DAM..HNZ": (200, START + ".123456", 1200)}
    np.testing.assert_array_equal(samples(path)[".DAM..HNZ"], obspy.read(path)[0].data)


def test_knet_gives_what_obspy_does(spanwise, samples, tmp_path):
    place = ["Lat.              35.0", "Long.             135.0", "Depth. (km)       10", "Mag.              4.0"]
    station = ["Station Code      XXX001", "Station Lat.      35.1", "Station Long.     135.1", "Station Height(m) 10"]
    record = ["Record Time       2024/03/15 21:00:15", "Sampling Freq(Hz) 100Hz", "Duration Time(s)  12"]
    scale = ["Dir.              U-D", "Scale Factor      3920(gal)/6182761", "Max. Acc. (gal)   2.0"]
    head = ["Origin Time       2024/03/15 20:59:00", *place, *station, *record, *scale]
    head += ["Last Correction   2024/03/15 21:00:00", "Memo."]
    np.savetxt(path := tmp_path / "a.UD", DATA[:, 0].reshape(-1, 8), "%8d", header="\n".join(head), comments="")
    (trace,) = obspy.read(path, "KNET")
    assert recordings(spanwise, path) == {"U-D": (100, trace.stats.starttime.isoformat(), 1200)}
    np.testing.assert_allclose(samples(path)["U-D"], 100 * trace.stats.calib * trace.data, rtol=1e-6)


def test_a_tdms_file_cut_anywhere_gives_what_nptdms_does(spanwise, tmp_path):
    with TdmsWriter(whole := io.BytesIO()) as writer:
        for part in np.split(DATA[:60], 3):
            writer.write_segment([ChannelObject("g", "ab"[c], part[:, c], {"wf_increment": 0.01}) for c in range(2)])
    content = whole.getvalue()
    for end in range(len(content) // 2, len(content), 23):
        (path := tmp_path / "a.tdms").write_bytes(content[:end])
        expected = {channel.name: len(channel) for channel in TdmsFile.read(path)["g"].channels()}
        assert {name: found[2] for name, found in recordings(spanwise, path).items()} == expected, end


def test_a_slow_or_faulty_channel_costs_only_itself(spanwise, tmp_path):
    with TdmsWriter(path := tmp_path / "a.tdms") as writer:
        channels = [("air", DATA[:2, 0], 60.0), ("deck", DATA[:, 0], 0.01), ("odd", DATA[:, 1], 0.01)]
        writer.write_segment([ChannelObject("g", name, data, {"wf_increment": step}) for name, data, step in channels])
        writer.write_segment([ChannelObject("g", "odd", DATA[:, 1].astype("i2"))])
    command = ["extract", path, "--window", "10s", "-o", tmp_path / "f.parquet"]
    assert "`odd` cannot be read: it changes its type" in spanwise(*command, status=1)
    summary = spanwise(*command, "--channels", "air,deck")
    assert summary["rows"] == 1 and "left out: air" in summary["notices"][0]


def test_miniseed_records_in_any_order_with_repeats_and_blanks(samples, spanwise, tmp_path):
    trace = obspy.Trace(DATA[:, 0].astype("i4"), {"station": "DAM", "sampling_rate": 100, "starttime": START})
    trace.write(whole := io.BytesIO(), "MSEED", reclen=256)
    records = [whole.getvalue()[at : at + 256] for at in range(0, whole.tell(), 256)]
    mixed = np.random.default_rng(1).permutation(len(records) + 3)
    pieces = [*records, records[2], bytes(512), b"000009" + b" " * 250]
    (path := tmp_path / "a.mseed").write_bytes(b"".join(pieces[at] for at in mixed))
    assert recordings(spanwise, path) == {".DAM..": (100, START, 1200)}
    np.testing.assert_array_equal(samples(path)[".DAM.."], trace.data)


@pytest.mark.parametrize("claimed", [0, 400, 2**32 - 1])
def test_a_wav_file_whose_length_was_never_corrected(samples, tmp_path, claimed):
    scipy.io.wavfile.write(whole := io.BytesIO(), 100, DATA.astype("i2"))
    content = whole.getvalue()
    (path := tmp_path / "a.wav").write_bytes(content[:40] + claimed.to_bytes(4, "little") + content[44:-1])
    np.testing.assert_array_equal(np.c_[tuple(samples(path).values())], DATA[:-1])


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_date_and_a_time_of_day_are_one_clock_in_any_table(spanwise, tmp_path, kind):
    times = pd.date_range("2024-03-14 23:59:00", periods=1200, freq="100ms")
    table = pd.DataFrame({"day": times.date, "clock": times.time, "T_min": DATA[:, 0]})
    getattr(table, f"to_{kind}")(path := tmp_path / f"a.{kind}", index=False)
    assert recordings(spanwise, path) == {"T_min": (10, "2024-03-14T23:59:00", 1200)}

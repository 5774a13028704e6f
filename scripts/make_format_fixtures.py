"""Writes tests/fixtures/formats: one small recording in each binary format, by that format's usual library.

Channel c holds `i * i % 251 - 100 * c` at sample i, at 50 Hz. The files called `single` have only the first.
"""

import zipfile
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import obspy
import pandas as pd
import pymseed
import pyuff
import scipy.io
import scipy.io.wavfile
from nptdms import ChannelObject, TdmsWriter

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "formats"
RATE = 50
START = "2024-03-01T12:00:00"


def main() -> None:
    i = np.arange(300)
    data = np.stack([i * i % 251 - 100 * channel for channel in range(2)], 1)
    np.save(FOLDER / "ramp.npy", data.astype(">i2"))
    scipy.io.wavfile.write(FOLDER / "ramp.wav", RATE, data.astype(np.int16))
    variables = {"test": {"data": data.astype(float), "fs": RATE, "note": "text", "shapes": data * 1j}}
    scipy.io.savemat(FOLDER / "ramp.mat", variables)
    scipy.io.savemat(FOLDER / "ramp_compressed.mat", variables, do_compression=True)
    with h5py.File(FOLDER / "ramp.h5", "w") as file:
        file.create_dataset("data", data=data.astype("f4"), chunks=(64, 1), compression="gzip").attrs["fs"] = RATE
    with TdmsWriter(FOLDER / "ramp.tdms") as writer:
        properties = {"wf_increment": 1 / RATE, "wf_start_time": np.datetime64(START), "unit_string": "g"}
        for part in np.split(data.astype(np.int32), 3):
            writer.write_segment([ChannelObject("group", name, part[:, c], properties) for c, name in enumerate("ab")])
    header = {"network": "XX", "station": "DAM", "sampling_rate": RATE, "starttime": obspy.UTCDateTime(START)}
    traces = [obspy.Trace(data[:, c].astype(np.int32), header | {"channel": f"HN{c}"}) for c in range(2)]
    obspy.Stream(traces).write(FOLDER / "ramp.mseed", encoding="STEIM2", reclen=256)
    records = pymseed.MS3TraceList(file_name=str(FOLDER / "ramp.mseed"), unpack_data=True)
    records.to_file(str(FOLDER / "ramp.mseed3"), overwrite=True, format_version=3)
    table = pd.DataFrame({"time": pd.date_range(START, periods=len(i), freq="20ms"), "a": data[:, 0], "b": data[:, 1]})
    table.to_parquet(FOLDER / "ramp.parquet")
    table.to_excel(FOLDER / "ramp.xlsx", index=False)
    with zipfile.ZipFile(FOLDER / "ramp.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("ramp.csv", table.to_csv(index=False))
    np.savez_compressed(FOLDER / "ramp.npz", data=data, fs=RATE)
    with netCDF4.Dataset(FOLDER / "ramp.nc", "w") as file:
        file.createDimension("time", len(i))
        file.createVariable("time", "i4", "time")[:] = 20 * i
        file["time"].units = f"milliseconds since {START}"
        for c, name in enumerate("ab"):
            file.createVariable(name, "i2", "time", zlib=True).setncatts({"scale_factor": 0.5, "add_offset": 7.0})
            file[name][:] = data[:, c]
    for name, binary in (("ramp.uff", 0), ("ramp_binary.uff", 1)):
        common: dict[str, object] = {
            "type": 58,
            "func_type": 1,
            "rsp_dir": 3,
            "ref_node": 0,
            "ref_dir": 0,
            "abscissa_spacing": 1,
        }
        common |= {"binary": binary, "id3": "01-Mar-24 12:00:00", "abscissa_spec_data_type": 17, "x": i / RATE}
        common |= {"ordinate_spec_data_type": 12, "orddenom_spec_data_type": 0}
        sets = [common | {"rsp_node": c + 1, "data": data[:, c].astype(float)} for c in range(2)]
        # pyuff's own "overwrite" loses the first binary set.
        (FOLDER / name).unlink(missing_ok=True)
        pyuff.UFF(str(FOLDER / name)).write_sets(sets, "add")
    traces[0].write(str(FOLDER / "single.sac"), "SAC")
    rows = ["".join(f"{value:15.7E}" for value in row) for row in data[:, 0].reshape(-1, 5)]
    head = ["PEER NGA STRONG MOTION DATABASE RECORD", "Ramp", "ACCELERATION TIME SERIES IN UNITS OF G"]
    (FOLDER / "single.AT2").write_text("\n".join([*head, f"NPTS={len(i):7}, DT={1 / RATE:8.4f} SEC", *rows, ""]))


if __name__ == "__main__":
    main()

"""Writes tests/fixtures/formats: one small recording in each binary format, by that format's usual library.

Channel c holds `i * i % 251 - 100 * c` at sample i, at 50 Hz.
"""

from pathlib import Path

import h5py
import numpy as np
import obspy
import pandas as pd
import pymseed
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


if __name__ == "__main__":
    main()

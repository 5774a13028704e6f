"""Every shader on a second Vulkan driver, the SwiftShader that comes with Chromium."""

import shutil
from pathlib import Path

import pytest
from conftest import unavailable


@pytest.fixture
def swiftshader(monkeypatch):
    places = [Path("/usr/lib/chromium"), Path(shutil.which("chromium") or ".").resolve().parent]
    drivers = [driver for place in places for driver in place.glob("vk_swiftshader_icd.json")]
    if not drivers:
        unavailable("Chromium's SwiftShader is not there")
    monkeypatch.setenv("VK_ICD_FILENAMES", str(drivers[0]))


# A long window of a prime length takes other shaders for its counts and transforms.
@pytest.mark.parametrize(
    "flags", ["--windows 1024", "--windows 32771 --only features --set shm"], ids=["every kernel", "long windows"]
)
def test_a_second_driver_agrees_with_the_cpu(spanwise, swiftshader, flags):
    result = spanwise("bench", "--device", "gpu", "--samples", "2k", *flags.split())
    assert "SwiftShader" in result["machine"]
    assert result["agreement"] and all(own["values"] and not own["disagreeing"] for own in result["agreement"])
    assert len({(timing["kernel"], timing["answers"]) for timing in result["learning"]}) == len(result["learning"]) / 2

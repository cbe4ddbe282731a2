"""The readers of Table 1's data, on small files made here, and on the real ones where they are present."""

import gzip
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import rmtsym as rs

REAL = Path(__file__).parents[3] / "shared" / "data"


def bonn(path, recordings=100, last="1\r\n" * 4097):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/._Z001.txt", "a resource fork")
        archive.writestr(f"Z/Z{recordings:03}.TXT", last)
        for i in range(1, recordings):
            archive.writestr(f"Z/Z{i:03}.txt", f"{-i}\n" * 4097)
    return path


def test_layouts(tmp_path):
    np.savez(tmp_path / "mnist.npz", x_train=np.arange(1568).reshape(2, 28, 28), y_train=[3, 8])
    images, digits = rs.read_mnist(tmp_path / "mnist.npz")
    assert images[1, 30] == 814 and digits.tolist() == [3, 8]
    assert rs.read_bonn(bonn(tmp_path / "Z.zip"))[4096, [0, 98, 99]].tolist() == [-1, -99, 1]


def test_mnists_own_files(tmp_path):
    images = tmp_path / "train-images-idx3-ubyte.gz"
    images.write_bytes(gzip.compress(b"\0\0\x08\x03" + np.array([2, 28, 28], ">u4").tobytes() + bytes(1567) + b"\x07"))
    with pytest.raises(rs.InputError, match="labels beside it"):
        rs.read_mnist(images)
    (tmp_path / "train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(b"\0\0\x08\x01\0\0\0\x02\x03\x08"))
    pixels, digits = rs.read_mnist(images)
    assert pixels[1, 783] == 7 and digits.tolist() == [3, 8]
    images.write_bytes(images.read_bytes()[:20])
    with pytest.raises(rs.InputError, match="cannot read"):
        rs.read_mnist(images)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x_train": np.zeros((2, 784))}, "no array named y_train"),
        ({"x_train": np.zeros((2, 8, 8)), "y_train": [1, 2]}, "28 x 28"),
        ({"x_train": np.full((1, 784), np.nan), "y_train": [1]}, "finite"),
        ({"x_train": np.array([{}], dtype=object), "y_train": [1]}, "pickled Python objects"),
    ],
)
def test_bad_arrays(tmp_path, arrays, cause):
    np.savez(tmp_path / "mnist.npz", **arrays)
    with pytest.raises(rs.InputError, match=cause):
        rs.read_mnist(tmp_path / "mnist.npz")


@pytest.mark.parametrize(
    ("options", "cause"), [({"recordings": 3}, "not 3"), ({"last": "1 2"}, "Z100.TXT"), ({"last": "a"}, "convert")]
)
def test_bad_recordings(tmp_path, options, cause):
    with pytest.raises(rs.InputError, match=cause):
        rs.read_bonn(bonn(tmp_path / "Z.zip", **options))


def test_missing_and_damaged_files(tmp_path):
    path = tmp_path / "mnist.npz"
    with pytest.raises(rs.InputError, match="there is no file"):
        rs.read_mnist(path)
    np.savez_compressed(path, x_train=np.arange(7840).reshape(10, 784), y_train=np.ones(10))
    whole = path.read_bytes()
    for damaged in (b"", whole[:500], whole[:100] + bytes(50) + whole[150:], whole[:5000] + b"x" + whole[5001:]):
        path.write_bytes(damaged)
        with pytest.raises(rs.InputError, match=r"cannot read .*mnist\.npz"):
            rs.read_mnist(path)


@pytest.mark.skipif(not REAL.is_dir(), reason="the data of Table 1 are not here")
def test_the_distances_of_table_1():
    command = [sys.executable, "-m", "rmtsym", "verify", "table1", "--data", REAL, "--claim", "*distances*", "--json"]
    claims = json.loads(subprocess.run([*command, "--jobs", "1"], capture_output=True, check=True).stdout)["claims"]
    assert sorted(claim["verdict"] for claim in claims) == ["confirmed"] * 4 + ["refuted"] * 2

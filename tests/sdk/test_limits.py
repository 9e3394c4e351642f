"""A table or a bundle past its limit is refused before the memory is taken."""

import struct
import tracemalloc
import zipfile

import pytest

from sonoedge import Bundle, Error, files, spreadsheet

MEGABYTE = 1024**2


def assert_refused_within(megabytes, cause, read):
    tracemalloc.start()
    try:
        with pytest.raises(Error, match=cause):
            read()
        assert tracemalloc.get_traced_memory()[1] < megabytes * MEGABYTE
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("columns", "rows"), [(2, 200_000), (1000, 10_000)])
def test_too_many_rows(tmp_path, columns, rows):
    path, header = tmp_path / "cases.csv", ",".join(map(str, range(columns)))
    path.write_text(header + "\na,b" * rows + "\n,," * 10)
    assert next(spreadsheet.read_rows(path, ["0"]))[1]["1"] == "b"
    path.write_text(header + "\na,b" * (rows + 1))
    assert_refused_within(5, f"over {rows:,} rows", lambda: list(spreadsheet.read_rows(path, ["0"])))


def test_too_large_a_table(tmp_path):
    with (tmp_path / "cases.csv").open("wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    assert_refused_within(1, "over 50 MB", lambda: list(spreadsheet.read_rows(tmp_path / "cases.csv", ["patient"])))


@pytest.mark.parametrize(
    ("declared", "compression", "cause"),
    [
        (3000 * MEGABYTE, zipfile.ZIP_DEFLATED, "the limit is 2,147,483,648"),
        (20 * MEGABYTE, zipfile.ZIP_DEFLATED, "the limit is 8,388,608"),
        (100, zipfile.ZIP_DEFLATED, "damaged"),
        (100, zipfile.ZIP_BZIP2, "neither stored nor deflated"),
    ],
)
def test_a_bundle_that_inflates_whatever_size_it_declares(tmp_path, declared, compression, cause):
    path = tmp_path / "model.sono"
    with zipfile.ZipFile(path, "w", compression, compresslevel=1) as archive:
        archive.writestr("manifest.json", bytes(10 * MEGABYTE))
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, declared)
    path.write_bytes(data)
    assert_refused_within(1, cause, lambda: Bundle.read(path))

import io
import pickle
import tarfile
import zipfile

import numpy as np
import polars as pl
import pytest

import orebody as ob

FRAME = pl.DataFrame({"item": ["tea", "jam"], "n": [1, 2]})
OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def document(*members):
    def write(file):
        with zipfile.ZipFile(file, "w") as archive:
            for member in members:
                archive.writestr(member, "<a/>")

    return written(write)


def tar(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))


REFUSED = {
    "PDF": b"%PDF-1.7\n1 0 obj\n",
    "Word": document("[Content_Types].xml", "word/document.xml"),
    "Word doc": OFFICE + "WordDocument\0".encode("utf-16-le"),
    "PowerPoint": document("[Content_Types].xml", "ppt/presentation.xml"),
    "OpenDocument": document("mimetype", "content.xml"),
    "password": OFFICE + "EncryptedPackage\0".encode("utf-16-le"),
    "HTML": b'\xef\xbb\xbf\r\n<TABLE border="1"><tr><td>a,b</td></tr></TABLE>',
    "web page": "<html><table></table></html>".encode("utf-16"),
    "XML": b'<?xml version="1.0"?>\n<Workbook/>',
    "RDS": b"X\n\0\0\0\3\0\4\2\1",
    "pickle": pickle.dumps([1]),
    "NumPy": written(lambda file: np.save(file, [1])),
    "Avro": written(FRAME.write_avro),
    "image": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "7z": b"7z\xbc\xaf'\x1c\0\4",
    "RAR": b"Rar!\x1a\x07\0",
    "tar": written(tar),
    "saved model": document("model.json", "0.npy"),
}


@pytest.mark.parametrize("kind", REFUSED)
@pytest.mark.parametrize("name", ["export.xls", "export.csv"])
def test_other_kinds_of_file_are_refused_by_their_real_name(saved, command, kind, name):
    path = saved(REFUSED[kind], name)
    with pytest.raises(ob.InputError, match=f"{name} is .*{kind}") as refusal:
        ob.read_table(path)
    assert "damaged" not in str(refusal.value) and "quote" not in str(refusal.value)
    assert kind in command("rules", path).err


@pytest.mark.parametrize("name", ["BM", "PAR1", "ORC", "ID3", "X", "CDF", "<5", "%", "DUCK", "Obj"])
def test_text_that_starts_like_another_format(read, name):
    assert read(f"{name},n\ntea,1\njam,2\n")[name] == ["tea", "jam"]


@pytest.mark.parametrize("write", ["parquet", "ipc", "ndjson", "json", "excel", "csv"])
def test_content_counts_for_more_than_the_name(saved, write):
    content = written(getattr(FRAME, f"write_{write}"))
    assert ob.read_table(saved(content, "export.xls")).equals(FRAME)


@pytest.mark.parametrize(
    "text",
    [
        '{"count": 2, "results": [{"item": "tea", "n": 1}, {"item": "jam", "n": 2}]}',
        '{\n "rows": [\n  {"item": "tea", "n": 1},\n  {"item": "jam", "n": 2}\n ]\n}\n',
        '{"item": {"0": "tea", "1": "jam"}, "n": {"0": 1, "1": 2}}',
    ],
)
def test_a_json_document_that_holds_one_table(saved, text):
    assert ob.read_table(saved(text, "reply.json")).equals(FRAME)

from pathlib import Path

import pytest

from zonate import InputError
from zonate.pipeline.folder import output_folder


def publish(path, text, names):
    with output_folder(path, [], overwrite=True) as folder:
        for name in names:
            (folder.drafts / name).write_text(text)
        folder.publish()


@pytest.mark.parametrize("end", ["source", "target"])
def test_a_locked_file_leaves_the_earlier_run_whole(tmp_path, monkeypatch, end):
    publish(tmp_path, "old", ["domains.csv", "genes.csv", "markers.csv", "result.h5ad"])
    before = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    replace = Path.replace

    def locked(source, target):
        if {"source": source, "target": target}[end] == tmp_path / "markers.csv":
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(InputError, match=r"markers\.csv could not be replaced"):
        publish(tmp_path, "new", ["borders.csv", "domains.csv", "markers.csv", "result.h5ad"])
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == before

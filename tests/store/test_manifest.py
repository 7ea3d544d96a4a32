import pytest

from heldout.core.errors import HeldoutError
from heldout.store.manifest import Manifest


def publish(folder, text):
    (partial := folder / "partial").write_text(text)
    manifest = Manifest(folder, folder / "lock")
    manifest.publish({folder / "table.csv": partial}, lambda: None)
    return manifest


def test_a_file_that_is_not_listed_is_not_replaced(tmp_path):
    (tmp_path / "table.csv").write_text("mine")
    with pytest.raises(HeldoutError, match=r"table\.csv, which it did not write"):
        publish(tmp_path, "new")
    assert (tmp_path / "table.csv").read_text() == "mine"


def test_an_edited_file_is_copied_before_it_is_withdrawn(tmp_path):
    manifest = publish(tmp_path, "ours")
    (tmp_path / "table.csv").write_text("edited")
    manifest.withdraw(lambda _: True, lambda: None)
    assert [path.read_text() for path in tmp_path.glob("table*")] == ["edited"]
    assert manifest.read() == {}


def test_another_file_with_the_manifests_name_is_kept(tmp_path):
    (tmp_path / "heldout-manifest.json").write_text("mine")
    publish(tmp_path, "ours")
    assert [path.read_text() for path in tmp_path.glob("*.edited-*")] == ["mine"]

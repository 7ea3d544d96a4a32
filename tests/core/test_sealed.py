import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heldout.core.sealed import Damaged, is_whole, read_sealed, write_sealed


@settings(derandomize=True, max_examples=100, deadline=None)
@given(content=st.binary(max_size=200), place=st.integers(0, 10**6), cut=st.booleans())
def test_any_flipped_bit_or_lost_end_is_seen(tmp_path_factory, content, place, cut):
    path = tmp_path_factory.getbasetemp() / "sealed" / "file"
    write_sealed(path, content)
    assert read_sealed(path) == content and is_whole(path)
    stored = bytearray(path.read_bytes())
    stored[place % len(stored)] ^= 1 << place % 8
    path.write_bytes(path.read_bytes()[: place % len(stored)] if cut else stored)
    assert not is_whole(path)
    with pytest.raises(Damaged):
        read_sealed(path)


def test_a_file_is_read_only_under_the_key_that_it_was_made_for(tmp_path):
    write_sealed(tmp_path / "key-1" / "run", b"draws")
    (tmp_path / "key-1").rename(tmp_path / "key-2")
    assert not is_whole(tmp_path / "key-2" / "run")

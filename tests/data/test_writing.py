import pytest

import ratefit as rf
from ratefit.data.writing import replacing


def test_a_file_changes_only_once_it_is_written_whole(tmp_path):
    (path := tmp_path / "out.txt").write_text("old")
    with replacing(path) as draft:
        draft.write_text("new")
        assert path.read_text("utf-8") == "old"
    assert path.read_text("utf-8") == "new"


def test_a_failure_keeps_the_old_file_and_leaves_no_draft(tmp_path):
    (path := tmp_path / "out.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text("utf-8") for file in tmp_path.iterdir()] == ["old"]


def test_an_input_is_known_under_another_name(tmp_path):
    (source := tmp_path / "in.csv").write_text("x")
    (other := tmp_path / "other.csv").hardlink_to(source)
    with pytest.raises(rf.RatefitError, match="is one of the inputs"), replacing(other, [None, source]):
        pass


@pytest.mark.parametrize("name", [".", "absent/out.txt"])
def test_a_place_that_cannot_hold_a_file_is_named(tmp_path, name):
    with pytest.raises(rf.RatefitError, match="Cannot write"), replacing(tmp_path / name):
        pass

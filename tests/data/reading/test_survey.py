import pytest

from ratefit import RatefitError
from ratefit.data.reading import source
from ratefit.data.reading.survey import count_lines, is_well_quoted, survey

ROWS = "a,b,c\n" + '1,"p,q",2\n' * 150


@pytest.fixture(params=["in memory", "in place"])
def either_way(request, monkeypatch):
    if request.param == "in place":
        monkeypatch.setattr(source, "LARGE_BYTES", 0)


@pytest.mark.parametrize("end", ['"', '1,"x","25', '1,"x","', '1,"p,q,2\n"1","x",2', '1,"x"",2\n3,y,"4"\n5,z,6\n'])
def test_a_quotation_left_open_is_refused_quietly(columns, capfd, either_way, end):
    with pytest.raises(RatefitError, match="Row 152 has a quotation mark that is not closed"):
        columns(ROWS + end)
    assert capfd.readouterr().err == ""


def test_sound_quotations_and_inch_marks_are_read(columns, either_way):
    assert columns(ROWS + '3,"two\n""lines""",4\n5,x,6\n')["b"][-2:] == ['two\n"lines"', "x"]
    assert columns(ROWS + '3,5" pipe,4\n5,6" pipe,6\n')["b"][-2:] == ['5" pipe', '6" pipe']


@pytest.mark.parametrize("block", range(3, 12))
def test_the_edges_of_blocks_hide_nothing(monkeypatch, block):
    monkeypatch.setattr(source, "BLOCK_BYTES", block)
    text = '\ufeff"a";"b ""c"""\r\n007;"01"\r\n100;0.5'.encode()
    assert (survey(text, ";").leading_zeros, count_lines(text), is_well_quoted(text, ";")) == (2, 3, True)
    assert not is_well_quoted(text.replace(b'"01"', b'"0"1'), ";")

from pathlib import Path

import pytest

import ratefit as rf


def test_init_and_run_and_predict(ratefit):
    assert "claims over years (poisson)" in ratefit("init book.csv").out
    result = ratefit("run study.toml")
    assert result.out.split() == [str(Path("study-results", name)) for name in ("report.html", "model.json")]
    assert "Reading the data..." in result.err
    assert "..." not in ratefit("run study.toml --quiet -o elsewhere").err
    ratefit("predict elsewhere/model.json book.csv -o out.csv")
    assert rf.read("out.csv")["prediction"].sum() == pytest.approx(14)


def test_init_keeps_the_readers_options_and_finds_the_data_from_another_folder(ratefit):
    Path("studies").mkdir()
    ratefit("init book.csv -o studies/s.toml --names 1=zone --gaps 70")
    text = Path("studies/s.toml").read_text("utf-8")
    assert '"../book.csv"\n\n[data.read]\nnames = { 1 = "zone" }\ngaps = ["70"]' in text
    ratefit("run studies/s.toml")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("init book.csv -o book.csv", "never replaced"),
        ("init book.csv -o no/study.toml", "Cannot write"),
        ("init book.csv --response clams", "Did you mean 'claims'"),
        ("init book.csv --response area", "must hold finite numbers"),
        ("init missing.csv", "missing.csv"),
        ("run missing.toml", "ratefit init DATA"),
        ("run book.csv", "not valid TOML"),
        ("run .", "not a file"),
    ],
)
def test_refusals(refusal, line, message):
    assert message in refusal(line)


def test_a_studys_keys_are_not_spelt_as_flags(refusal):
    Path("s.toml").write_text(
        'version = 1\nkind = "regression"\ndata.file = "book.csv"\n[models.m]\nformula = "y ~ 1"\nfamily = "poison"'
    )
    assert "--family" not in refusal("run s.toml")


def test_predict_scores_a_plan(ratefit, refusal):
    rf.rating_plan(rf.glm("claims ~ area", "book.csv", family="poisson", exposure="years")).save("plan.json")
    Path("new.csv").write_text("id,area\n1,C\n2,\n3,B\n")
    assert "No premium for 1 row" in ratefit("predict plan.json new.csv -o out.csv").err
    assert rf.read("out.csv")["premium"].to_list() == [pytest.approx(4), None, pytest.approx(2)]
    assert "rating plan" in refusal("predict plan.json new.csv --interval confidence")

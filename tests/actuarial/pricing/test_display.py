import ratefit as rf


def test_a_plan_shows_its_tables_in_a_notebook_with_levels_as_text():
    cells = {"area": ["<b>", "north"], "claims": [30, 40], "years": [100.0, 200.0]}
    page = rf.rating_plan(rf.glm("claims ~ area", cells, family="poisson", exposure="years"))._repr_html_()
    assert "base rate 0.2" in page
    assert ">1.5</td>" in page
    assert "&lt;b&gt;" in page
    assert "<b>" not in page

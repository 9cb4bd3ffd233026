from pathlib import Path

import polars as pl

import ratefit as rf


def test_the_examples_are_the_datasets(ratefit):
    ratefit("example motor -o motor.csv --rows 50 --seed 4")
    assert pl.read_csv("motor.csv").rows() == rf.datasets.motor(50, seed=4).rows()
    ratefit("example disability -o income.parquet --rows 70")
    assert pl.read_parquet("income.parquet").height == 70
    assert pl.read_csv(ratefit("example galton").out.encode())["count"].sum() == 928


def test_the_users_own_file_is_replaced_only_by_force(ratefit, refusal):
    assert "--force" in refusal("example galton -o book.csv")
    ratefit("example galton -o book.csv --force")
    ratefit("example galton -o book.csv")
    assert Path("book.csv").read_text("utf-8").startswith("parent,child,count")


def test_refusals(refusal):
    assert "Did you mean 'motor'" in refusal("example moter")
    assert "not simulated" in refusal("example galton --rows 5")

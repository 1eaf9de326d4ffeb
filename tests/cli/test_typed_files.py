"""Parquet, Feather and xlsx files know the types of their cells, and workbooks hide things."""

import zipfile
from contextlib import contextmanager
from datetime import time
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

BOOK = "houses.xlsx"


@contextmanager
def sheet_of(data):
    with pd.ExcelWriter(BOOK) as book:
        data.to_excel(book, index=False)
        yield book.sheets["Sheet1"]


@pytest.mark.parametrize("name", ["h[1].parquet", "h.parq", "site=north/h.PQ", "h.feather"])
def test_only_the_suffix_of_a_path_has_a_meaning(houses, read, assert_holds, tmp_path, name):
    (tmp_path / "site=north").mkdir()
    houses[:20].to_parquet("h1.parquet")
    (houses.to_feather if name.endswith("feather") else houses.to_parquet)(name)
    assert_holds(read(file=name)[0], houses)


def test_parquet_keeps_its_types_and_loses_its_row_labels(houses, read, assert_holds):
    sold = pd.date_range("2024-01-01", periods=60, tz="Europe/Paris")
    data = houses.assign(area=houses["area"].mask(houses.index == 4, -999), sold=sold)
    stored = data.assign(slope=[Decimal(f"{slope:.2f}") for slope in data["slope"]])
    stored.set_axis(np.arange(60) ** 2).to_parquet("h.parquet")
    table, _ = read("--time", "sold", "--na=-999", file="h.parquet")
    assert (table.time.array == sold).all()
    assert_holds(table, data.assign(area=data["area"].replace(-999, np.nan)))


def test_parquet_keeps_names_labels_and_long_identifiers_apart(houses, read):
    street = pd.array([None, *(10**18 + np.arange(1, 60) // 2)], "Int64")
    data = houses.assign(PRICE=1.5, street=street, code=pd.Categorical(["1", "2", "NA"] * 20))
    data.replace({"district": {"North": "NA"}}).to_parquet("h.parquet")
    table, _ = read("--groups", "street", file="h.parquet")
    np.testing.assert_array_equal(table.target, houses["price"])
    assert table.groups.nunique() == 30
    assert table.features[["district", "code"]].nunique().tolist() == [3, 3]


def test_nested_cells_are_refused(houses, command):
    houses.assign(tags=[["a", "b"]] * 60).to_parquet("h.parquet")
    assert command.corrected(file="h.parquet")[-2:] == ["--exclude", "tags"]


def test_a_workbook_with_a_title_and_two_sheets(houses, command, read, assert_holds):
    with pd.ExcelWriter(BOOK) as book:
        houses.to_excel(book, sheet_name="all", index=False, startrow=2, startcol=1)
        book.sheets["all"]["A1"] = "Houses"
        book.sheets["all"].merge_cells("A1:E1")
        houses[:20].to_excel(book, sheet_name="some", index=False)
    table, notes = read(file=BOOK)
    assert_holds(table, houses)
    assert "Only the sheet 'all'" in notes
    assert_holds(read("--sheet", "some", "--decimal", ",", file=BOOK)[0], houses[:20])
    assert "Did you mean 'some'?" in command.refusal("--sheet", "sone", file=BOOK)
    assert "--sheet chooses" in command.refusal("--groups", "street", file=BOOK)
    assert "--sep does not apply" in command.refusal("--sep", ";", file=BOOK)


def test_a_hidden_sheet_and_hidden_columns_are_passed_over(houses, read, assert_holds):
    with sheet_of(houses.assign(a=houses["slope"] ** 2, b=houses["area"] ** 2)) as sheet:
        sheet.column_dimensions.group("E", "F", hidden=True)
        sheet.parent.create_sheet("settings", 0).sheet_state = "veryHidden"
        sheet.parent.active = 1
    table, notes = read(file=BOOK)
    assert_holds(table, houses)
    assert "--include a b" in notes
    assert "b" in read("--include", "b", file=BOOK)[0].features


def test_hidden_rows_need_a_decision(houses, command, read, assert_holds):
    with sheet_of(houses) as sheet:
        sheet.row_dimensions.group(5, 9, hidden=True)
    assert_holds(read(*command.corrected(file=BOOK), file=BOOK)[0], houses.drop(range(3, 8)))
    assert_holds(read("--hidden-rows", "keep", file=BOOK)[0], houses)


def test_a_merged_cell_holds_for_all_its_rows(houses, read, assert_holds):
    houses = houses.sort_values("district")
    with sheet_of(houses) as sheet:
        sheet.merge_cells("B2:B9")
    assert_holds(read(file=BOOK)[0], houses)


def test_formulas_without_values_are_not_called_empty(houses, command, read, assert_holds):
    houses.assign(twice="=A2*2").to_excel(BOOK, index=False)
    assert "'twice' holds formulas" in command.refusal(file=BOOK)
    assert_holds(read("--exclude", "twice", file=BOOK)[0], houses)


def test_typed_cells_are_not_parsed_again(houses, read):
    sold = pd.date_range("2024-01-01", periods=60)
    data = houses.assign(area=[850, 1.234] * 30, sold=sold, opens=None, region=["NA", "EU"] * 30)
    with sheet_of(data.assign(slope=[0.5, "2,5", "n/a"] * 20)) as sheet:
        for row in range(2, 62):
            sheet[f"F{row}"] = time(row % 24, 30)
    features = read("--date-format", "%d/%m/%Y", "--decimal", ",", file=BOOK)[0].features
    np.testing.assert_array_equal(features["area"], data["area"])
    np.testing.assert_array_equal(features["slope"], [0.5, 2.5, np.nan] * 20)
    assert (features["sold"].array == sold.tz_localize("UTC")).all()
    assert features["opens"].iloc[0] == pd.Timedelta(hours=2.5)
    assert features["region"].nunique() == 2


def test_a_corrupt_sheet_is_named(houses, command):
    houses.to_excel("whole.xlsx", index=False)
    with zipfile.ZipFile("whole.xlsx") as whole, zipfile.ZipFile(BOOK, "w") as broken:
        for name in whole.namelist():
            broken.writestr(name, whole.read(name)[: 2000 if "sheet1" in name else None])
    assert f"{BOOK} cannot be read as xlsx" in command.refusal(file=BOOK)

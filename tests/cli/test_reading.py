"""A file as users save it gives the table of the clean one, or a message that names the cause."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def csv(data, **options):
    return data.to_csv(**{"index": False, "lineterminator": "\n", **options})


def save(content, name="houses.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def with_cell(data, column, text, row=4):
    return data.assign(**{column: data[column].astype(object).mask(data.index == row, text)})


def with_line(data, line, place=5):
    lines = csv(data).splitlines()
    return "\n".join([*lines[:place], line, *lines[place:]])


SAME = {
    "clean": (csv, []),
    "semicolons": (lambda d: csv(d, sep=";"), []),
    "tabs": (lambda d: csv(d, sep="\t"), []),
    "colons": (lambda d: csv(d, sep=":"), ["--sep", ":"]),
    "tabs by option": (lambda d: csv(d, sep="\t"), ["--sep", r"\t"]),
    "byte-order mark": (lambda d: "\ufeff" + csv(d, quoting=1), []),
    "mixed line ends": (lambda d: csv(d).replace("\n", "\r\n", 9), []),
    "upper case": (lambda d: csv(d).upper(), []),
    "one label in another case": (lambda d: csv(d).replace("North", "north ", 1), []),
    "spaces": (lambda d: csv(d).replace(",", " , "), []),
    "empty rows": (lambda d: "\n" + with_line(d, "\n,,,") + "\n,,,\n \n", []),
    "title": (lambda d: "Houses, by price\n\n" + csv(d, sep=";"), []),
    "padded title": (lambda d: "price,,,\n,,,\n" + csv(d), []),
    "skipped title": (lambda d: "price,in,US,dollars\n" + csv(d), ["--skip-rows=1"]),
    "text of two lines": (lambda d: csv(d).replace("Old Town", '"Old,\nTown"'), []),
    "footnote": (lambda d: csv(d) + "\nSource: the agent\n", []),
    "skipped totals": (lambda d: csv(d) + "1,Total,2,3\n", ["--skip-footer=1"]),
    "row labels": (lambda d: csv(d, index=True), []),
    "trailing separators": (lambda d: csv(d).replace("\n", ",\n").replace(",\n", "\n", 1), []),
    "empty column": (lambda d: csv(d.assign(remarks="")), []),
    "typeset minus": (lambda d: csv(d).replace("-", "\u2212"), []),
    "decimal commas": (lambda d: csv(d, sep=";", decimal=","), ["--decimal", ","]),
    "thousands": (lambda d: csv(d, float_format="{:,.2f}".format), ["--thousands", ","]),
    "two marks": (lambda d: csv(d, sep=":").replace(":", "::"), ["--sep", "::"]),
    "old line ends": (lambda d: csv(d).replace("\n", "\r"), []),
    "aligned": (lambda d: d.replace("Old Town", '"Old Town"').to_string(index=False), []),
    "single spaces": (lambda d: csv(d, sep=" "), ["--sep", " "]),
    "text after a quote": (lambda d: csv(d).replace("Old Town", '"Old" Town'), []),
    "quote within text": (lambda d: csv(d).replace("North", 'North 5"'), []),
    "currency": (lambda d: csv(d.assign(price=d["price"].map("${}".format))), []),
    "units": (lambda d: csv(d.assign(area=d["area"].map("{} sqm".format))), []),
    "per cent": (lambda d: csv(d.assign(slope=d["slope"].map("{}%".format))), []),
    "cp1252": (lambda d: csv(d).encode("cp1252"), ["--encoding", "cp1252"]),
    "utf-16": (lambda d: csv(d, sep="\t").encode("utf-16"), ["--encoding", "utf-16"]),
}


@pytest.mark.parametrize("name", SAME)
def test_other_ways_to_save_a_table_give_the_same_table(houses, read, assert_holds, name):
    write, options = SAME[name]
    save(write(houses))
    assert_holds(read(*options)[0], houses)


def european(data):
    return data.assign(price=[f"{price:,.0f}".replace(",", ".") for price in data["price"]])


def with_total(data):
    return pd.concat([data, data.tail(1).assign(price=data["price"].sum())])


REFUSED = {
    "stray word": (lambda d: csv(with_cell(d, "area", "big")), ["'big' in data row 5", "--na big"]),
    "stray word among few numbers": (
        lambda d: csv(with_cell(d.assign(rooms=d.index % 2), "rooms", "?")),
        ["'?' in data row 5", "--factor rooms"],
    ),
    "decimal commas": (lambda d: csv(d, sep=";", decimal=","), ["data row 1", "--decimal ,"]),
    "split decimal commas": (lambda d: csv(d).replace(".", ","), ["more cells", "--sep"]),
    "thousands": (lambda d: csv(d, float_format="{:,.2f}".format), ["--thousands ,"]),
    "dots for thousands": (lambda d: csv(european(d)), ["--thousands . or --decimal ."]),
    "two currencies": (
        lambda d: csv(d.assign(area=d["area"].map("${}".format))).replace("$", "£", 1),
        ["data row 1", "in one unit"],
    ),
    "one cell with a unit": (lambda d: csv(with_cell(d, "slope", "5%")), ["'5%'", "in one unit"]),
    "dates": (lambda d: csv(d.assign(sold="01/02/2024")), ["'01/02/2024'", "--date-format"]),
    "short codes": (lambda d: csv(d.assign(gene=["Aa", "aa"] * 30)), ["--factor gene"]),
    "cp1252": (lambda d: csv(d).encode("cp1252"), ["--encoding"]),
    "utf-16 without a mark": (lambda d: csv(d).encode("utf-16-le"), ["--encoding"]),
    "other separator": (lambda d: csv(d, sep=":"), ["single column", "--sep"]),
    "no header": (lambda d: csv(d, header=False), ["--no-header"]),
    "repeated header": (lambda d: csv(d) + csv(d), ["Data row 61 repeats the header"]),
    "repeated name": (lambda d: csv(d).replace("slope", "area"), ["Columns 1 and 3"]),
    "long row": (lambda d: with_line(d, "1,Old,Town,2,3"), ["Data row 5", "quotes"]),
    "open quote": (lambda d: with_line(d, '1,"North,2,3'), ["never closed"]),
    "two open quotes": (
        lambda d: with_line(d, '1,"North,2,3\n4,North,5,6\n7,North",8,9'),
        ["data row 5", "never closed"],
    ),
    "named totals": (lambda d: csv(d) + "Total,,,5\n", ["'Total' in data row 61"]),
    "unnamed totals": (lambda d: csv(with_total(d)), ["data row 61", "--totals drop"]),
    "empty": (lambda d: "", ["empty"]),
    "empty target": (lambda d: csv(d.assign(price="")), ["--target, is empty"]),
    "only a header": (lambda d: csv(d[:0]), ["no rows"]),
    "too many columns": (
        lambda d: csv(d.join(pd.DataFrame(np.eye(60, 200)).add_prefix("x"))),
        ["203 feature columns", "limit is 200"],
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_an_ambiguous_or_broken_file_is_refused_with_cause_and_remedy(houses, command, name):
    write, phrases = REFUSED[name]
    save(write(houses))
    message = command.refusal()
    assert all(phrase in message for phrase in phrases), message


CORRECTED = {
    "decimal commas": lambda d: csv(d, sep=";", decimal=","),
    "dollars": lambda d: csv(d.assign(price=d["price"].map("${:,.2f}".format))),
    "utf-16": lambda d: csv(d, sep="\t").encode("utf-16"),
    "repeated header": lambda d: with_line(d, "area,district,slope,price"),
    "row of units": lambda d: with_line(d, "m2,,%,USD", 1),
    "long row": lambda d: with_line(d, "1,Old,Town,2,3"),
    "totals": lambda d: csv(d) + f"Total,,,{d['price'].sum():.2f}\n",
}


@pytest.mark.parametrize("name", CORRECTED)
def test_the_corrected_command_reads_the_table(houses, command, read, assert_holds, name):
    save(CORRECTED[name](houses))
    assert_holds(read(*command.corrected())[0], houses)


def test_all_problems_are_reported_in_one_run(houses, command, read):
    data = with_cell(with_total(houses), "slope", "?").assign(gene=["Aa", "aa"] * 30 + ["aa"])
    data = data.assign(sold="31/01/2024", rate=data["price"] / data["area"])
    save(csv(data, sep=";").replace(".", ",").encode("cp1252"))
    message = command.refusal("--groups", "district", "--missing", "drop")
    for phrase in ["utf-8", "marks", "'?'", "'Aa'", "31/01/2024", "sums", "'rate'", "3 groups"]:
        assert phrase in message
    table, _ = read(*command.corrected("--exclude", "sold"))
    np.testing.assert_array_equal(table.target, houses["price"])
    assert list(table.features) == ["area", "district", "slope", "gene"]


def test_all_unknown_names_are_reported_in_one_run(houses, command):
    save(csv(houses))
    message = command.refusal("--exclude", "arae", "slpoe")
    assert "'area'?" in message and "'slope'?" in message


def test_the_remedies_work(houses, read):
    save(csv(european(houses), sep=";", decimal=","))
    np.testing.assert_array_equal(read("--thousands", ".")[0].target, houses["price"].round())
    save(csv(with_cell(houses, "area", "big").assign(gene=["Aa", "aa"] * 30, sold="01/02/2024")))
    features = read("--na=big", "--factor", "gene", "--date-format", "%d/%m/%Y")[0].features
    assert features["area"].isna().tolist() == [row == 4 for row in range(60)]
    assert features["gene"].nunique() == 2
    assert features["sold"].iloc[0] == pd.Timestamp("2024-02-01", tz="UTC")


def test_a_time_column_of_digits_takes_a_date_format(houses, read):
    save(csv(houses.assign(sold=20240131)))
    table, _ = read("--time", "sold", "--date-format", "%Y%m%d")
    assert table.time.iloc[0] == pd.Timestamp("2024-01-31", tz="UTC")


def test_a_thousands_mark_does_not_swallow_decimal_commas(houses, command):
    save(csv(houses, sep=";", decimal=","))
    assert "is not a number" in command.refusal("--thousands", ",")


def test_late_cells_are_judged_like_early_ones(read, command):
    rows = "price,x\n" + "850,2\n900,2\n" * 600
    save(rows + "1.6,5\n")
    assert read()[0].target.iloc[-1] == 1.6
    save(rows + "1.600,5\n")
    assert "'1.600' in data row 1,201" in command.refusal()


@pytest.mark.parametrize("first", ["", '7,1,"two\nlines"\n'])
def test_a_short_row_counts_as_missing_but_an_empty_last_cell_does_not(houses, read, first):
    save(with_line(houses[["price", "area", "district"]], f"{first}500,0.5\n600,30,"))
    table, notes = read("--features", "area")
    assert table.target.isna().sum() == 1 and 600 in table.target.to_numpy()
    assert "1 row with fewer cells" in notes


def test_whatever_is_skipped_is_noted(houses, read):
    data = houses.assign(remarks="", number=range(60))
    save("Houses\n" + csv(data, index=True).replace("North", "NORTH", 1) + ",Source: me\n")
    notes = read("--drop-rows", "7")[1]
    for phrase in ["'Houses'", "Source: me", "without a name", "'remarks' is empty", "merged"]:
        assert phrase in notes
    assert "--include number" in notes and "data row 7" in notes


def test_leading_zeros_are_pointed_out(houses, read):
    save(csv(houses.assign(postcode="01234")))
    assert "--factor postcode" in read()[1]
    assert read("--factor", "postcode")[0].features["postcode"].iloc[0] == "01234"


def test_a_word_for_missing_can_apply_to_one_column(houses, read):
    save(csv(with_cell(with_cell(houses, "slope", 99.0), "area", 99.0)))
    assert read("--na", "slope=99")[0].features.count().tolist() == [60, 60, 59]
    assert read("--na", "99")[0].features.count().tolist() == [59, 60, 59]


def test_na_is_a_label_under_factor(houses, read):
    save(csv(with_cell(houses.replace("North", "NA"), "district", "")))
    assert read()[0].features["district"].nunique() == 2
    labels = read("--factor", "district")[0].features["district"]
    assert "NA" in labels.cat.categories and labels.isna().sum() == 1


def test_long_identifiers_of_groups_stay_distinct(houses, read):
    save(csv(with_cell(houses.assign(street=10**18 + houses.index // 2), "street", "")))
    assert read("--groups", "street")[0].groups.nunique() == 30


def test_a_file_without_a_header(houses, command, read):
    save(csv(houses, header=False))
    options = command.corrected("--target", houses["district"][0])
    assert options == ["--target", "2", "--no-header"]
    table, _ = read("--no-header", "--target", "4", "--exclude", "3")
    np.testing.assert_array_equal(table.target, houses["price"])
    assert list(table.features) == ["1", "2"]


@pytest.mark.parametrize("names", [[0, 1, 2], [2019, 2021, 2024]])
def test_numbers_can_be_names(read, names):
    save(csv(pd.DataFrame(np.random.default_rng(0).normal(1, 2, (30, 3)), columns=names)))
    assert len(read("--target", str(names[2]))[0].target) == 30


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed_text(houses, read, assert_holds, suffix):
    houses.to_csv(f"h.csv.{suffix}", index=False, sep=";")
    assert_holds(read(file=f"h.csv.{suffix}")[0], houses)


def test_standard_input(houses, command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(csv(houses).encode())))
    report = json.loads(command("report", "-", "--target", "price", "--format", "json"))
    assert (report["source"], report["nobs"]) == ("standard input", 60)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "feather", "xls", "csv.gz", "zip"])
def test_a_file_that_is_not_what_its_name_says(houses, command, suffix):
    save(csv(houses), f"houses.{suffix}")
    assert f"houses.{suffix}" in command.refusal(file=f"houses.{suffix}")

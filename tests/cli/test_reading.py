"""A file as users save it gives the table of the clean one, or a message that names the cause."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from errorfloor.cli.arguments import build_parser
from errorfloor.cli.table import read_table


def read(*options, file="houses.csv"):
    return read_table(build_parser().parse_args(["report", file, "--target=price", *options]))


def assert_holds(table, houses):
    np.testing.assert_array_equal(table.target, houses["price"])
    assert [name.lower() for name in table.features] == ["area", "district", "slope"]
    np.testing.assert_array_equal(table.features.iloc[:, [0, 2]], houses[["area", "slope"]])
    codes = pd.factorize(houses["district"], sort=True)[0]
    np.testing.assert_array_equal(table.features.iloc[:, 1].cat.codes, codes)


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
    "cp1252": (lambda d: csv(d).encode("cp1252"), ["--encoding", "cp1252"]),
    "utf-16": (lambda d: csv(d, sep="\t").encode("utf-16"), ["--encoding", "utf-16"]),
}


@pytest.mark.parametrize("name", SAME)
def test_other_ways_to_save_a_table_give_the_same_table(houses, name):
    write, options = SAME[name]
    save(write(houses))
    assert_holds(read(*options), houses)


def european(data):
    return data.assign(price=[f"{price:,.0f}".replace(",", ".") for price in data["price"]])


def with_total(data):
    return pd.concat([data, data.tail(1).assign(price=data["price"].sum())])


REFUSED = {
    "stray word": (lambda d: csv(with_cell(d, "area", "big")), ["'big' in data row 5", "--na=big"]),
    "stray word among few numbers": (
        lambda d: csv(with_cell(d.assign(rooms=d.index % 2), "rooms", "?")),
        ["'?' in data row 5", "--factor rooms"],
    ),
    "decimal commas": (lambda d: csv(d, sep=";", decimal=","), ["data row 1", "--decimal ,"]),
    "split decimal commas": (lambda d: csv(d).replace(".", ","), ["more cells", "--sep"]),
    "thousands": (lambda d: csv(d, float_format="{:,.2f}".format), ["--thousands ,"]),
    "dots for thousands": (lambda d: csv(european(d)), ["--thousands . or --decimal ."]),
    "currency": (lambda d: csv(d.assign(area=d["area"].map("${}".format))), ["without units"]),
    "units": (lambda d: csv(d.assign(area=d["area"].map("{} sqm".format))), ["without units"]),
    "dates": (lambda d: csv(d.assign(sold="01/02/2024")), ["'01/02/2024'", "--date-format"]),
    "short codes": (lambda d: csv(d.assign(gene=["Aa", "aa"] * 30)), ["--factor gene"]),
    "cp1252": (lambda d: csv(d).encode("cp1252"), ["--encoding"]),
    "utf-16 without a mark": (lambda d: csv(d).encode("utf-16-le"), ["--encoding"]),
    "other separator": (lambda d: csv(d, sep=":"), ["single column", "--sep"]),
    "no header": (lambda d: csv(d, header=False), ["Add a header"]),
    "repeated header": (lambda d: csv(d) + csv(d), ["data row 61", "repeated header"]),
    "repeated name": (lambda d: csv(d).replace("slope", "area"), ["Columns 1 and 3"]),
    "long row": (lambda d: with_line(d, "1,Old,Town,2,3"), ["Data row 5", "quotes"]),
    "open quote": (lambda d: with_line(d, '1,"North,2,3'), ["never closed"]),
    "two open quotes": (
        lambda d: with_line(d, '1,"North,2,3\n4,North,5,6\n7,North",8,9'),
        ["data row 5", "never closed"],
    ),
    "named totals": (lambda d: csv(d) + "Total,,,5\n", ["--skip-footer 1"]),
    "unnamed totals": (lambda d: csv(with_total(d)), ["sum of all", "--skip-footer 1"]),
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


def test_the_remedies_work(houses):
    save(csv(european(houses), sep=";", decimal=","))
    np.testing.assert_array_equal(read("--thousands", ".").target, houses["price"].round())
    save(csv(with_cell(houses, "area", "big").assign(gene=["Aa", "aa"] * 30, sold="01/02/2024")))
    features = read("--na=big", "--factor", "gene", "--date-format", "%d/%m/%Y").features
    assert features["area"].isna().tolist() == [row == 4 for row in range(60)]
    assert features["gene"].nunique() == 2
    assert features["sold"].iloc[0] == pd.Timestamp("2024-02-01", tz="UTC")
    save(csv(with_total(houses)))
    assert len(read("--skip-footer=0").target) == 61


def test_a_thousands_mark_does_not_swallow_decimal_commas(houses, command):
    save(csv(houses, sep=";", decimal=","))
    assert "is not a number" in command.refusal("--thousands", ",")


def test_a_late_fraction_is_not_rounded():
    save("price,x\n" + "1,2\n3,4\n" * 16_000 + "1.6,5\n")
    assert read().target.iloc[-1] == 1.6


def test_a_short_row_counts_as_missing_even_if_its_last_column_is_unused(houses):
    save(with_line(houses[["price", "area", "slope"]], "500,0.5"))
    table = read("--features", "area")
    assert table.target.isna().sum() == 1
    assert "1 row with fewer cells" in table.notes[0]


def test_whatever_is_skipped_is_noted(houses):
    data = houses.assign(remarks="", number=range(60))
    save("Houses\n" + csv(data, index=True).replace("North", "NORTH", 1) + ",Source: me\n")
    notes = " ".join(read().notes)
    for phrase in ["'Houses'", "Source: me", "without a name", "'remarks' is empty", "merged"]:
        assert phrase in notes
    assert "--exclude number" in notes


def test_numbers_that_look_like_codes_are_pointed_out(houses):
    save(csv(with_cell(houses, "slope", -999.0).assign(postcode="01234")))
    notes = " ".join(read().notes)
    assert "--na=-999" in notes and "--factor postcode" in notes
    table = read("--na=-999", "--factor", "postcode")
    assert table.features["slope"].count() == 59
    assert len(table.notes) == 1


def test_long_identifiers_of_groups_stay_distinct(houses):
    save(csv(houses.assign(street=10**18 + houses.index // 2)))
    assert read("--groups", "street").groups.nunique() == 30


def test_a_file_name_is_not_a_pattern(houses):
    houses.to_parquet("h[1].parquet")
    houses[:20].to_parquet("h1.parquet")
    assert_holds(read(file="h[1].parquet"), houses)


def test_parquet_keeps_its_types_and_loses_its_row_labels(houses):
    sold = pd.date_range("2024-01-01", periods=60, tz="Europe/Paris")
    data = with_cell(houses, "area", -999.0).astype({"area": float}).assign(sold=sold)
    data.set_axis(np.arange(60) ** 2).to_parquet("houses.parquet")
    table = read("--time", "sold", "--na=-999", file="houses.parquet")
    assert (table.time.array == sold).all()
    assert_holds(table, data.assign(area=data["area"].replace(-999, np.nan)))


def test_a_workbook_with_a_title_and_two_sheets(houses, command):
    with pd.ExcelWriter("houses.xlsx") as book:
        houses.to_excel(book, sheet_name="all", index=False, startrow=2, startcol=1)
        book.sheets["all"]["A1"] = "Houses"
        houses[:20].to_excel(book, sheet_name="some", index=False)
    table = read(file="houses.xlsx")
    assert_holds(table, houses)
    assert "first of 2 sheets" in table.notes[0]
    assert_holds(read("--sheet", "some", "--decimal", ",", file="houses.xlsx"), houses[:20])
    assert "Did you mean 'some'?" in command.refusal("--sheet", "sone", file="houses.xlsx")
    assert "--sheet chooses" in command.refusal("--groups", "street", file="houses.xlsx")
    assert "--sep does not apply" in command.refusal("--sep", ";", file="houses.xlsx")


@pytest.mark.parametrize("name", ["houses.xlsx", "houses.parquet", "houses.xls"])
def test_a_file_that_is_not_what_its_name_says(houses, command, name):
    save(csv(houses), name)
    message = command.refusal(file=name)
    assert name in message and "Unexpected" not in message

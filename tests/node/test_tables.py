import pytest

from dinwatch.core.errors import UserError
from dinwatch.core.tables import read_table

CLEAN = "site,rating\nCafé Bräu,2.5\nMill,7\n"


def read(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content)
    return [
        (row.text("site"), row.number("rating", 1, 10))
        for row in read_table(tmp_path / "t.csv", ["site", "rating"])
    ]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace(",", ";").replace(".", ",").encode(),
        ("Survey, 2027\n\n" + CLEAN.replace("site,rating", " Site , RATING ,") + ",\n\n").encode(),
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == [("Café Bräu", 2.5), ("Mill", 7)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"site,score\na,1\n", "no header row with the columns site, rating"),
        (b"site,rating\na,2,5\n", "line 2: more cells"),
        (b"site,rating\na,nan\n", "line 2: rating is 'nan'"),
        (b"site,rating\na,\n", "line 2: rating is empty"),
        (b"site,rating,Rating\na,1,2\n", "two columns for rating"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)

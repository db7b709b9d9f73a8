import csv

import numpy as np
import pytest

from mrfield import io

POINTS = [[1200.5, 2, -3.25], [4, 5.125, 6]]


def read(tmp_path, text, **options):
    (tmp_path / "points.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return io.read_points(tmp_path / "points.csv", **options).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z\n1200.5,2,-3.25\n4,5.125,6\n",
        "\ufeffX;Y;Z\r\n1200,5;2;-3,25\r\n;;\r\n4;5,125;6\r\n",
        "sep=;\nx;y;z\n1.200,5;2;-3,25\n4;5,125;6",
        'Survey, May,,\n\nid, Z (m), Y (m), X (m)\na,-3.25,2,"1,200.5"\nb,6,5.125,4\n,,,\n',
        "Höhen\nEasting\tNorthing\tElevation\n1 200,5\t2\t-3,25\n4\t5,125\t6\n".encode("cp1252"),
        "x,y,z\nm,m,m\n1200.5,2,-3.25\n4,5.125,6\n",
        "1200.5,2,-3.25\r4,5.125,6\r",
        "1200,5;2;-3,25\n4;5,125;6\n",
        "# x y z\n  1.2005e3   2  -3.25\n4 5.125 6\n",
    ],
)
def test_points_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == POINTS


def test_options_settle_what_is_ambiguous(tmp_path):
    text = "a;b;c\n1.234;2;3\n"
    with pytest.raises(ValueError, match="columns="):
        read(tmp_path, text)
    with pytest.raises(ValueError, match=r"line 2: '1.234' could be 1.234 or 1234.*decimal="):
        read(tmp_path, text, columns=["C", "B", "A"])
    assert read(tmp_path, text, columns=["C", "B", "A"], decimal=",") == [[3, 2, 1234]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,z\n1,2,3\n\n4,n/a,6\n", "line 4: y is 'n/a'"),
        ("x,y,z\n1,2,\n", "line 2: z is ''"),
        ("x,y,z\n1,2,inf\n", "line 2: z is 'inf'"),
        ("x,y,z\n1,5,2,5,3,5\n", "line 2 has 6 cells"),
        ("x;y;z\n1,5;2.5;3\n", "line 2"),
        ("x,y,z,Z\n1,2,3,4\n", "several columns"),
        ("x,y,depth,height\n1,2,3,4\n", "several columns"),
        ("1,2,3,4\n5,6,7,8\n", "headings"),
        ("1,2,?\n4,5,6\n", "headings"),
        ("1 2 ?\n4 5 6\n", "headings"),
        ("x,y,z\n", "no points"),
        ("x,y,z\n1,2,3".encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_points_name_the_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_text_in_a_table_stays_text(tmp_path):
    names = ["=1+1.png", "-a.png", " @b", "007", "1/2", 'a,"b"\nc', "größe.png"]
    io.write_table(tmp_path / "a.csv", [{"name": name, "mean": np.float32(-1.5)} for name in names])
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["name"] for row in rows] == [f"'{name}" for name in names[:5]] + names[5:]
    assert {row["mean"] for row in rows} == {"-1.5"}

"""Tables as pandas, R and spreadsheets save them."""

import numpy as np
import pytest

from eran_driver.errors import InputError
from eran_driver.samples import csv_file
from eran_driver.samples.labels import numbered
from eran_driver.samples.reading import read_samples

VALUES = [[5.5, -2, 1], [0.25, 30, 0], [7, 4, 1]]


@pytest.fixture
def read(tmp_path):
    def run(text, **options):
        (tmp_path / "data.csv").write_text(text)
        return read_samples(tmp_path / "data.csv", **options)

    return run


def table(header, pattern, labels=(1, 0, 1)):
    rows = (
        pattern.format(*row, at=at, label=label, flag=bool(row[2]))
        for at, (row, label) in enumerate(zip(VALUES, labels, strict=True))
    )
    return "\n".join([header, *rows])


LAYOUTS = [
    (",a,b,c,target", "{at},{},{},{},{label}"),
    ("a,b,c,Outcome", "{},{},{},{label}"),
    ("x1,x2,x3,y", "{},{},{},{label}"),
    ("a,b,c,quality", "{},{},{},{label}"),
    ("kind,x,z,y", "{label},{},{},{}"),
    ("a,class,b,c", "{},{label},{},{}"),
    (",0,1,2,target", "{at},{},{},{},{label}"),
    ("0,1,2,species", "{},{},{},{label}"),
    (",0,1,2,3", "{at},{},{},{},{label}"),
    ("2019,2020,2021,label", "{},{},{},{label}"),
    (",Unnamed: 0,a,b,c,label", "{at},1{at}000,{},{},{},{label}"),
    ("patient,a,b,c,label", "P{at},{},{},{},{label}"),
    (",a,b,c,label", "2024-01-0{at} 10:00,{},{},{},{label}"),
    ('"a","b","c","label"', '"{at}",{},{},{},{label}'),
    ('"","a, in cm","b; net","c","label"', '"Doe, J{at}",{},{},{},"{label}"'),
    ("\ta\tb\tc\tlabel", "{at}\t{}\t{}\t{}\t{label}"),
    (",a,b,c,label\nid,,,,", "{at},{},{},{},{label}"),
    ("Survey, 2024\na,b,c,label\ncm,kg,-,-", "{},{},{},{label}"),
    ("a,b,smokes,label", "{},{},{flag},{label}"),
    ("a ; b ; c ; label ;", "{} ; {} ; {} ; {label} ;"),
]


@pytest.mark.parametrize(("header", "pattern"), LAYOUTS)
@pytest.mark.parametrize(
    "labels", [(1, 0, 1), ("sick", "fit", "sick"), ("y", "n", "y"), (True, False, True), (1, -1, 1)]
)
def test_every_layout_gives_the_same_samples(read, header, pattern, labels):
    samples, _ = numbered(read(table(header, pattern, labels), images=False), 2, None)
    assert samples.points().tolist() == VALUES and samples.labels.tolist() == [1, 0, 1]
    assert not (samples.pixels or samples.clipped) and len(samples.features) == 3


@pytest.mark.parametrize("pattern", ["{label},{},{},{}", "{},{},{},{label}"])
@pytest.mark.parametrize("labels", [("y", "n", "y"), ("target", "clutter", "target")])
def test_a_text_label_never_makes_a_sample_a_header(read, pattern, labels):
    samples = read(table("", pattern, labels))
    assert samples.points().tolist() == VALUES and samples.class_names == labels[1:]


def test_any_choice_of_rows_is_numbered_as_the_whole_file(read, monkeypatch):
    monkeypatch.setattr(csv_file, "_BLOCK_CHARACTERS", 12)
    text = "x,label\n" + "0.5,pear\n" * 50 + "0.5,fig\n0.5,Plum\n"
    samples, how = numbered(read(text, first=49, count=2), 3, None)
    assert samples.labels.tolist() == [2, 1] and samples.total == 52
    assert how == "Labels are numbered in sorted order: 'Plum' is 0, 'fig' is 1, 'pear' is 2."


@pytest.mark.parametrize(
    ("labels", "classes", "wanted", "how"),
    [
        (("sick", "fit", "sick"), ("sick", "dead", "fit"), [0, 2, 0], "own names"),
        (("Sick", "FIT", "sick"), ("sick", "fit"), [0, 1, 0], "own names"),
        ((3, 1, 3), ("1", "2", "3"), [2, 0, 2], "own names"),
        ((True, True, True), ("0", "1"), [1, 1, 1], "own names"),
        ((1, -1, 1), ("1", "-1"), [0, 1, 0], "own names"),
        (("b", "a", "b"), ("0", "1"), [1, 0, 1], "sorted"),
        ((1, 0, 1), ("sick", "fit"), [1, 0, 1], None),
        ((1, 0, 1), ("0", "1"), [1, 0, 1], None),
    ],
)
def test_the_network_s_own_names_go_first(read, labels, classes, wanted, how):
    samples, said = numbered(read(table(*LAYOUTS[0], labels)), len(classes), classes)
    assert samples.labels.tolist() == wanted and (how in said if how else said == "")


@pytest.mark.parametrize(
    ("labels", "classes", "cause"),
    [
        (("b", "c", "b"), None, "2 different labels .* 3 classes"),
        (("b", "d", "b"), ("a", "b", "c"), "'d' is no class"),
        ((0, 1, 2), ("1", "2", "3"), "'0' is no class"),
    ],
)
def test_labels_that_do_not_fit_the_network_are_refused(read, labels, classes, cause):
    with pytest.raises(InputError, match=cause):
        numbered(read(table(*LAYOUTS[0], labels)), 3, classes)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,sex,label\n1.5,m,0\n2,f,1", r"line 2, column 2 \('sex'\): 'm' is not a number"),
        (",a,b,label\n0,1.5,,0\n1,2,3,1", r"line 2, column 3 \('b'\): is empty"),
        ("a,b,kind\nn/a,1.5,cat\n2,3,dog", "line 2, column 1 .* not a number"),
        ("label,a\ncat,1.5\n,2", r"line 3, column 1 \('label'\): is empty"),
        ("label,a\ncat,1.5\n#N/A,2", "line 3, .* no label"),
        ("a,b,c,label\n1.5,2,3\n1,2,3,0", "line 2: has 3 values where the header has 4"),
        ("a,b,label\n" + "1.5,True,0\n" * 50 + "2,maybe,1", "line 52, .* neither"),
        ("a,label\n1.5,-1\n2,0\n3,1", "label of sample 0 is -1"),
    ],
)
def test_a_damaged_table_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_short_row_that_may_be_pandas_header_is_pointed_out(read):
    with pytest.warns(UserWarning, match="line 1: is taken for a sample"):
        assert len(read("0,1,2\n1,35,40", scale="raw")) == 2


@pytest.mark.parametrize(
    ("name", "size", "image"),
    [
        (None, 63, False),
        (None, 64, True),
        ("pixel{}", 64, True),
        ("pixel_0_{}", 64, True),
        ("1x{}", 64, True),
        ("{}", 64, True),
        ("pixel{}", 3, False),
        ("x{}", 64, False),
        ("count of word {}", 784, False),
    ],
)
def test_whole_numbers_are_pixels_only_in_an_evident_image(read, name, size, image):
    header = "label," + ",".join(map(name.format, range(size))) + "\n" if name else ""
    text = header + "1" + ",51" * size
    if image:
        assert read(text, images=False).points().tolist() == [[0.2] * size]
    else:
        with pytest.raises(InputError, match=r"--data_scale raw .* --data_scale pixels"):
            read(text, images=False)
    assert read(text, images=False, scale="raw").points().tolist() == [[51] * size]


def test_an_archive_of_a_few_whole_numbers_is_no_evident_image(tmp_path):
    np.savez(tmp_path / "a.npz", x=[[35, 40, 2]], y=[0])
    with pytest.raises(InputError, match="only 3 of them"):
        read_samples(tmp_path / "a.npz", images=False)


def test_the_cancer_table_is_taken_as_it_is(shared):
    path = shared / "cases/tabular/cancer.csv"
    samples, plain = read_samples(path, images=False), np.loadtxt(path, delimiter=",", skiprows=1)
    assert (samples.points() == plain[:, 1:-1]).all() and (samples.labels == plain[:, -1]).all()
    assert not samples.clipped and samples.features[0] == "mean radius"


@pytest.mark.parametrize("label", ["a;b", "a\tb", "a &amp; b"])
def test_another_separator_inside_a_label_loses_no_sample(read, label):
    samples = read(table(*LAYOUTS[1], (label, "c", label)))
    assert samples.points().tolist() == VALUES and samples.class_names == (label, "c")

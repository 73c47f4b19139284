import csv
import io
import json
from xml.etree import ElementTree

import pytest

from eran_driver.bench import gate, plots, report
from eran_driver.bench.journal import Journal
from eran_driver.bench.results import Record, Results, as_json, read_results
from eran_driver.errors import InputError
from tests.bench.support import ROOT

VERSION_1 = ROOT / "tests/bench/data/version1.json"
MADE = {"date": "", "machines": [], "software": {}}


def record(verdicts, network="net", domain="deeppoly", question="q", first=0, **more):
    labels = {"network": network, "domain": domain, "relaxation": "tight", "radius": 0.1}
    return Record(labels, question, first, verdicts, 1.0, **more)


def results(*records):
    return Results("sweep", "title", MADE, list(records))


@pytest.mark.parametrize(
    ("before", "now", "kinds"),
    [
        (record("V?UM"), record("V?UM"), []),
        (record("V?"), record("VV"), ["new proof"]),
        (record("V?"), record("?V"), ["lost proof", "new proof"]),
        (record("V"), record("T"), ["lost proof"]),
        (record("V"), record("E"), ["lost proof", "error"]),
        (record("VV"), record("V"), ["lost proof"]),
        (record("VV"), record("VV", first=1), ["lost proof", "new proof"]),
        (record("V"), record("V", network="renamed"), ["lost proof"]),
        (record("V"), record("U"), ["contradiction"]),
        (record("U"), record("V"), ["contradiction"]),
        (record("M"), record("V"), ["contradiction"]),
        (record("U"), record("V", question="retrained"), ["new proof"]),
        (record("V"), record("U", question="retrained"), ["lost proof"]),
        (record("U"), record("?"), []),
        (record("V"), record("V", expected="sat"), ["contradiction"]),
        (record("U"), record("U", expected="unsat"), ["overruled"]),
    ],
)
def test_a_case_against_its_baseline(before, now, kinds):
    assert [found.kind for found in gate.judge(results(now), results(before))] == kinds


def test_a_proof_above_the_ceiling_needs_no_baseline():
    (found,) = gate.judge(results(record("VV?"), record("?UU", domain="attack")), None)

    assert found.fails and found.detail.startswith("sample 1: verified, but refuted by net attack")


def test_a_partial_run_is_judged_on_its_own_cases():
    baseline = results(record("V"), record("V", network="other"))

    assert gate.judge(results(record("V")), baseline, partial=True) == []


def test_junit_has_a_test_case_for_each_case():
    now = results(
        record("V", "<a>\x01", question="a"), record("?", "b"), record("E", "c", note="died")
    )
    findings = gate.judge(now, results(record("V", "b"), record("V", "gone")))

    suite = ElementTree.fromstring(gate.as_junit(now, findings).encode())[0]

    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["4", "2", "1"]
    assert [[tag.tag for tag in case] for case in suite] == [
        [],
        ["failure"],
        ["error"],
        ["failure"],
    ]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "a;=1", "a\r=1"])
def test_a_name_is_no_formula_in_a_spreadsheet(name):
    text = report.as_csv(results(record("V", name, figures={"gain": -1.5})))

    (row,) = csv.DictReader(io.StringIO(text, newline=""))

    assert row["network"].replace("'", "") == name
    assert not any(part.strip().startswith(tuple("=+-@")) for part in row["network"].split(";"))
    assert "\r=" not in row["network"] and row["gain"] == "-1.5"


def test_a_name_stays_text_in_the_summary_and_the_plot(tmp_path):
    named = results(record("V", "_a_b|<img>\n[x](y) $\\no{$"))

    assert r"## \_a_b\|\<img\> \[x\](y) \$\\no{\$" in report.as_markdown(named, [], [])
    assert plots.draw(named, tmp_path) == ["proved.png"]


def test_results_of_version_1_open_whole():
    found = read_results(VERSION_1)

    assert [one.verified for one in found.records] == [0, 0, 5, 1, 3, 0]
    assert json.loads(as_json(found))["records"] == json.loads(VERSION_1.read_text())["records"]


def test_a_journal_of_version_1_opens(tmp_path):
    (tmp_path / "journal.jsonl").write_bytes(VERSION_1.with_suffix(".jsonl").read_bytes())
    journal = Journal(tmp_path)
    journal.close()

    assert sorted(one.verdicts for found in journal.answers.values() for one in found) == sorted(
        one.verdicts for one in read_results(VERSION_1).records
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "it has version 2"),
        ('"records"', '"rows"', "it lacks 'records'"),
        ('"verdicts": "', '"verdicts": "x', "is damaged"),
    ],
)
def test_other_files_are_refused_as_baselines(tmp_path, old, new, message):
    (tmp_path / "b.json").write_text(VERSION_1.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_results(tmp_path / "b.json")

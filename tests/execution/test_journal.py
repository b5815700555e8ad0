import math

import numpy as np
import pytest
from fault_disk import files_limited_to
from scripted_trials import DATA, drain, pids_in, run, trial

from surefit import SurefitError, SurefitWarning
from surefit._execution.executor import InlineExecutor
from surefit._execution.journal import open_journal

IDENTITY = {"data": "abc", "seed": 0, "costs": {1: (2.0, math.inf)}, "priors": np.ones(2)}


def visit(folder, **changes):
    with open_journal(folder, {**IDENTITY, **changes}):
        pass


@pytest.fixture
def session(tmp_path):
    """Runs one trial as a run of its own would, and tells how often it has really been run."""

    def run_one(act="report", seconds=math.inf, budget=math.inf, **settings):
        with open_journal(tmp_path / "journal", IDENTITY, budget) as journal:
            executor = InlineExecutor(DATA, run, journal)
            executor.submit(trial(act, mark=str(tmp_path / "mark"), **settings), seconds=seconds)
            (result,) = drain(executor)
        return result, len(pids_in(tmp_path / "mark"))

    return run_one


def test_a_finished_trial_is_not_repeated(session, tmp_path):
    (first, _), (second, runs) = session(), session()
    assert runs == 1
    np.testing.assert_array_equal(second.folds[0].predictions, first.folds[0].predictions)
    assert session(other=True)[1] == 2
    with open_journal(tmp_path / "journal", IDENTITY) as journal:
        keys = [recorded.key for recorded in journal.trials()]
    assert len(keys) == 2
    assert first.trial.key in keys


def test_a_torn_record_is_skipped_and_mended(session, tmp_path):
    session()
    (record,) = tmp_path.glob("journal/trials/*")
    record.write_bytes(record.read_bytes()[:-30])
    with open_journal(tmp_path / "journal", IDENTITY) as journal:
        assert journal.trials() == []
    assert [session()[1], session()[1]] == [2, 2]


def test_mishaps_are_not_recorded(session, tmp_path):
    assert session(seconds=0)[0].timed_out
    assert session("exhaust_memory")[0].failure
    assert not any(tmp_path.glob("journal/trials/*"))


def test_a_trial_cut_short_runs_again_only_with_much_more_time(session):
    runs = [session("watch_clock", 0.2, budget)[1] for budget in (10, 10, 20, 30, 30, math.inf)]
    assert runs == [1, 1, 1, 2, 2, 3]


def test_a_trial_cut_short_by_an_interruption_is_not_recorded(tmp_path):
    def interrupted(*arguments):
        executor.call_off()
        return run(*arguments)

    with open_journal(tmp_path, IDENTITY) as journal:
        executor = InlineExecutor(DATA, interrupted, journal)
        executor.submit(trial("watch_clock"))
        assert drain(executor)[0].folds[0].cut_short
        assert journal.trials() == []


def test_values_and_looks_last_from_run_to_run(tmp_path):
    seen = []
    for value in ([1], [2]):
        with open_journal(tmp_path, IDENTITY) as journal:
            seen.append((journal.remember("plan", value), journal.count_look()))
    assert seen == [([1], 1), ([1], 2)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, r'differs in "seed" \(seed was 0, and is now 1\)'),
        ({"priors": np.zeros(2)}, 'differs in "priors"'),
        ({"data": "x", "folds": 3}, 'differs in "data", "folds"'),
    ],
)
def test_another_run_is_refused_and_harms_nothing(tmp_path, change, message):
    visit(tmp_path)
    with pytest.raises(SurefitError, match=message):
        visit(tmp_path, **change)
    visit(tmp_path)


def test_two_runs_cannot_share_a_folder(tmp_path):
    with open_journal(tmp_path, IDENTITY), pytest.raises(SurefitError, match="in use"):
        visit(tmp_path)


def test_trials_of_unknown_origin_are_refused(session, tmp_path):
    session()
    (tmp_path / "journal" / "run.json").unlink()
    with pytest.raises(SurefitError, match="cannot be resumed"):
        session()


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SurefitError, match="it is a file"):
        visit(tmp_path / "file")


def test_a_full_disk_warns_once_and_loses_nothing(session):
    session()
    with pytest.warns(SurefitWarning, match="cannot be kept") as caught, files_limited_to(100_000):
        result, _ = session("large")
    assert (len(caught), len(result.folds[0].predictions)) == (1, 3_000_000)
    assert session()[1] == 2

import socket

import psutil
import pytest
from fault_cluster import Cluster
from scripted_trials import DATA, begun_in_time, drain, is_gone, outputs, pids_in, run, trial, until

from surefit import SurefitError, SurefitWarning
from surefit._execution import dask_executor, dask_worker
from surefit._execution.dask_executor import ClusterExecutor

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.add_worker()
        yield cluster


@pytest.fixture(scope="module")
def client(cluster):
    with distributed.Client(cluster.address, set_as_default=False) as client:
        client.wait_for_workers(1)
        yield client


@pytest.fixture
def executor(client):
    with ClusterExecutor(DATA, run, client) as executor:
        yield executor


def test_data_goes_to_a_worker_once_and_is_freed(client):
    with ClusterExecutor(DATA, run, client) as executor:
        held = set()
        for number in range(3):
            executor.submit(trial("sum", number=number))
            assert outputs(drain(executor)[0]) == [DATA.sum()]
            held |= {key for key in client.who_has() if key.startswith("RemoteData")}
        assert len(held) == 1
        assert 0 < executor.memory_per_slot() < psutil.virtual_memory().total
    until(lambda: not client.who_has())
    assert client.status == "running"


def test_deadlines_hold(executor, tmp_path):
    executor.submit(trial())
    drain(executor)
    assert begun_in_time(executor, "watch_clock", tmp_path / "short", "seconds").folds[0].cut_short
    executor.submit(trial("work", seconds=0.2))
    executor.submit(trial(), seconds=0.1)
    assert [result.timed_out for result in drain(executor)] == [False, True]
    assert begun_in_time(executor, "hold_the_gil", tmp_path / "mark", "kill_after").timed_out
    until(lambda: is_gone(*pids_in(tmp_path / "mark")))


@pytest.mark.slow
def test_calling_off_and_closing_reach_the_worker(executor, tmp_path):
    executor.submit(trial("watch_clock", mark=str(tmp_path / "first")))
    until((tmp_path / "first").exists)
    executor.call_off()
    assert drain(executor)[0].folds[0].cut_short
    executor.submit(trial("sleep", mark=str(tmp_path / "second")))
    (pid,) = until(lambda: pids_in(tmp_path / "second"))
    executor.close()
    until(lambda: is_gone(pid))


@pytest.mark.slow
def test_a_crashing_trial_spares_the_dask_worker(executor, client):
    before = client.nthreads()
    executor.submit(trial("exit"))
    assert drain(executor)[0].failure == "its worker crashed (exit status 7), twice"
    assert client.nthreads() == before


@pytest.mark.slow
def test_a_worker_joins_and_dies(executor, cluster, client, tmp_path):
    newcomer = cluster.add_worker()
    until(lambda: executor.slots == 2)
    marks = [tmp_path / "a", tmp_path / "b"]
    for mark in marks:
        executor.submit(trial("watch_clock", mark=str(mark), once=True))
    until(lambda: all(map(pids_in, marks)))
    (lost,) = [m for m in marks if psutil.Process(*pids_in(m)).ppid() == newcomer.pid]
    (kept,) = set(marks) - {lost}
    newcomer.kill()
    until(lambda: executor.slots == 1 and is_gone(*pids_in(lost)))
    psutil.Process(*pids_in(kept)).kill()
    assert [result.failure for result in drain(executor)] == [None, None]
    assert len(pids_in(lost)) == 2


@pytest.mark.slow
def test_other_versions_are_refused(executor, cluster, client, tmp_path):
    for name, version in {"lightgbm": "0.1", "catboost": "0.2", "torch": "0.3+cpu"}.items():
        record = tmp_path / f"{name}-{version}.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}")
    stranger = cluster.add_worker(tmp_path)
    try:
        client.wait_for_workers(2)
        reports = client.run(dask_worker.versions).values()
        assert ("0.2", "0.3") in [(found.get("catboost"), found.get("torch")) for found in reports]
        with pytest.raises(SurefitError, match=r"lightgbm is 0\.1 there and \S+ here"):
            ClusterExecutor(DATA, run, cluster.address)
        # A run that is under way goes on without it.
        executor.submit(trial("watch_clock"))
        with pytest.warns(SurefitWarning, match="goes on without") as caught:
            until(lambda: executor.wait(0.05) or len(caught))
        assert executor.slots == 1
    finally:
        stranger.kill()
        until(lambda: len(client.nthreads()) == 1)


@pytest.mark.slow
def test_the_run_outlives_the_scheduler(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_executor, "PATIENCE", 0.1)
    with Cluster(tmp_path) as cluster:
        with pytest.raises(SurefitError, match="has no workers"):
            ClusterExecutor(DATA, run, cluster.address)
        monkeypatch.setattr(dask_executor, "PATIENCE", 90)
        cluster.add_worker()
        with ClusterExecutor(DATA, run, cluster.address) as executor:
            monkeypatch.setattr(dask_executor, "PATIENCE", 0.1)
            executor.submit(trial("sleep", mark=str(tmp_path / "mark"), once=True))
            until((tmp_path / "mark").exists)
            cluster.scheduler.kill()
            with pytest.warns(SurefitWarning, match="goes on on this machine"):
                assert drain(executor)[0].failure is None


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(dask_executor, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(SurefitError, match=f'Cannot reach a Dask scheduler at "{address}"'):
            ClusterExecutor(DATA, run, address)


@pytest.mark.parametrize("cluster", ["", 4, True])
def test_what_is_no_cluster_is_refused(cluster):
    with pytest.raises(SurefitError, match="Give a Dask client"):
        dask_executor.connect(cluster)

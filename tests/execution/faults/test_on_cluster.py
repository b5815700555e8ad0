from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from fault_cluster import Cluster
from fault_injection import table
from scripted_trials import until

import surefit

distributed = pytest.importorskip("distributed")


@pytest.mark.slow
def test_losing_a_dask_worker_in_mid_run_changes_no_prediction(stage):
    data = table()
    options = {"methods": ["linear", "lightgbm", "knn", "mlp"], "trials": 6, "folds": 2}
    stage.cue(knn="sleep once")
    with Cluster(stage.folder) as cluster, ThreadPoolExecutor(1) as thread:
        workers = {w.pid: w for w in (cluster.add_worker(stage.folder) for _ in range(2))}
        with distributed.Client(cluster.address, set_as_default=False) as client:
            client.wait_for_workers(2)
        fitting = thread.submit(surefit.fit, data, "y", cluster=cluster.address, **options)
        stuck, *_ = until(lambda: stage.started("knn"))[0]
        workers.pop(psutil.Process(stuck).ppid()).kill()
        remote = fitting.result(timeout=180)
    attempts = [key for _, _, key in stage.started()]
    assert len(attempts) > len(set(attempts))
    local = surefit.fit(data, "y", jobs=1, **options)
    np.testing.assert_array_equal(remote.predict_proba(data), local.predict_proba(data))

"""Fuzzes the model loader: python tests/fuzz/model_file.py --minutes 10

It fits a small model with each method, damages the files, and loads them under a memory cap. Most
damage is done beneath the checksums, which are then recomputed. Loading must give a model or a
SurefitError, and a model that loads must predict and print without an error, a crash or a
hang. The first file for each kind of find is kept in --keep.
"""

import argparse
import copy
import faulthandler
import multiprocessing
import random
import re
import resource
import sys
import tempfile
import time
import traceback
import warnings
import zlib
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
from fault_files import members_of, places, rezipped

import surefit
from surefit._models.registry import all_methods

MEMORY_CAP = 3 << 30
HANG_SECONDS = 60
NUMBERS = [-1, 0, 1, 2, 3, 7, 255, 10**4, 2**31 - 1, -(2**31), 2**40, 10**30, 0.5, 1e308]
ODD_VALUES = [*NUMBERS, None, True, "", "x", [], [[]], {}, {"$float": "nan"}, {"$dict": {}}]


def table(rows=150):
    rng = np.random.default_rng(0)
    a, b, shade = rng.normal(size=rows), rng.normal(size=rows), rng.integers(0, 4, rows)
    score = a + b * (shade - 1.5) + 0.3 * rng.normal(size=rows)
    return {
        "a": np.where(rng.random(rows) < 0.1, np.nan, a).tolist(),
        "b": b.tolist(),
        "shade": [f"shade {code}" for code in shade],
        "day": [f"2024-{1 + row % 12:02}-{1 + row % 28:02}" for row in range(rows)],
        "note": [" ".join(rng.choice(list("abcdefgh"), 9) + "word") for _ in range(rows)],
    }, [np.exp(score / 3), score > 0, np.digitize(score, [-0.5, 0.5]).astype(str)]


def fit_seeds(folder):
    columns, targets = table()
    for number, method in enumerate(method.name for method in all_methods()):
        for y in (targets[number % 3], targets[(number + 1) % 3]):
            path = folder / f"{method}-{y.dtype.kind}.surefit"
            options = {"methods": [method], "trials": 1, "folds": 2, "jobs": 1, "choose": "best"}
            try:
                if not path.exists():
                    surefit.fit({**columns, "y": y.tolist()}, "y", **options).save(path)
            except surefit.SurefitError:
                continue


def damage_tree(manifest, members, rng):
    content = manifest["content"]
    region = rng.choice([manifest, content, *[content["predictor"]] * 4])
    spots = list(places(region))
    holder, key = rng.choice(spots)
    value = holder[key]
    choice = rng.random()
    if choice < 0.15:
        del holder[key]
    elif choice < 0.35:
        other, other_key = rng.choice([spot for spot in spots if spot[1] == key])
        holder[key] = copy.deepcopy(other[other_key])
    elif choice < 0.7 and type(value) is int:
        holder[key] = rng.choice([value + 1, value - 1, *NUMBERS])
    elif choice < 0.7 and isinstance(value, list):
        holder[key] = rng.choice([value[1:], value * 2, value[::-1]])
    else:
        holder[key] = copy.deepcopy(rng.choice(ODD_VALUES))


def damage_array(manifest, members, rng):
    entry = rng.choice([entry for entry in manifest["blobs"] if "dtype" in entry])
    shape, count = entry["shape"], int(np.prod(entry["shape"]))
    if count and rng.random() < 0.6:
        arrays = members["arrays.bin"] = bytearray(members["arrays.bin"])
        array = np.frombuffer(arrays, entry["dtype"], count, entry["offset"])
        value = np.array(rng.choice([*NUMBERS[:11], np.nan, np.inf, count]))
        array[rng.randrange(count)] = value.astype(array.dtype)
    elif rng.random() < 0.2:
        entry["dtype"] = rng.choice(["bool", "uint8", "int32", "int64", "uint64", "float32"])
    else:
        shorter = [max(0, side - rng.randrange(2)) for side in shape]
        entry["shape"] = rng.choice([shorter, shape[::-1], shape[1:], [*shape, 1], [0, *shape[1:]]])


def damage_booster(manifest, members, rng):
    names = [name for name in members if name.startswith("bytes/")]
    if not names:
        return damage_array(manifest, members, rng)
    name = rng.choice(names)
    text = members[name]
    tokens = list(re.finditer(rb"-?[\d.e]+|\w+|\n", text[: rng.choice([500, 3000, None])]))
    if tokens and rng.random() < 0.8:
        start, end = rng.choice(tokens).span()
        members[name] = text[:start] + str(rng.choice([*NUMBERS, ""])).encode() + text[end:]
    else:
        members[name] = damage_bytes(text, rng)
    return None


def damage_bytes(data, rng):
    start = rng.choice([rng.randrange(len(data)), max(0, len(data) - rng.randrange(400))])
    filler = rng.choice([b"", b"\xff\xff\xff\xff", b"\0\0\0\0", rng.randbytes(1)])
    return data[:start] + filler + data[start + rng.choice([len(filler), 1, 50]) :]


def damaged(seed, rng):
    if rng.random() < 0.15:
        return damage_bytes(seed.read_bytes(), rng)
    manifest, members = members_of(seed)
    rng.choice([damage_tree, damage_tree, damage_array, damage_booster])(manifest, members, rng)
    return rezipped(manifest, members)


def outcome(path, rows):
    stage = "load"
    try:
        model = surefit.load(path)
        stage = "predict"
        model.predict(rows)
        stage = "show"
        str(model), model.to_dict()
    except surefit.SurefitError:
        return "refused"
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        frame = [frame for frame in frames if "surefit" in Path(frame.filename).parts][-1]
        return f"{stage}: {type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
    return "loaded"


def try_files(seeds, case, end, reports):
    """Runs in a process of its own, which a find may end."""
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    warnings.simplefilter("ignore")
    rng, rows = random.Random(), table(20)[0]
    while time.monotonic() < end:
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        case.write_bytes(damaged(rng.choice(seeds), rng))
        reports.send(outcome(case, rows))
        reports.recv()


def fuzz(seeds, keep, seconds):
    counts, case, end = Counter(), keep / "case.surefit", time.monotonic() + seconds

    def note(found):
        counts[found] += 1
        if found not in ("loaded", "refused") and counts[found] == 1:
            name = f"find-{zlib.crc32(found.encode()):08x}.surefit"
            (keep / name).write_bytes(case.read_bytes())
            print(name, found, flush=True)

    context = multiprocessing.get_context("spawn")
    while time.monotonic() < end:
        reports, far_end = context.Pipe()
        process = context.Process(target=try_files, args=(seeds, case, end, far_end))
        process.start()
        far_end.close()
        try:
            while True:
                note(reports.recv())
                reports.send(None)
        except (EOFError, OSError):
            process.join()
        if process.exitcode:
            note(f"crash or hang {counts.total()}: exit status {process.exitcode}")
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--keep", type=Path, help="a folder for the models and the finds")
    arguments = parser.parse_args()
    keep = arguments.keep or Path(tempfile.mkdtemp(prefix="surefit-fuzz-"))
    (keep / "seeds").mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    fit_seeds(keep / "seeds")
    seeds = sorted(keep.glob("seeds/*"))
    for seed in seeds:
        # Refusals would prove nothing if sound files were refused too.
        surefit.load(seed).predict(table(20)[0])
    counts = fuzz(seeds, keep, 60 * arguments.minutes)
    print(f"{counts.total():,} files, kept in {keep}")
    for found, count in counts.most_common():
        print(f"{count:8,} {found}")
    return int(bool(counts.keys() - {"loaded", "refused"}))


if __name__ == "__main__":
    sys.exit(main())

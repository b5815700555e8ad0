"""Taking a model file apart and putting it together again, as someone who edits it would."""

import hashlib
import io
import json
import zipfile


def members_of(path):
    """The parsed manifest, and the bytes of the other members that it describes."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(members.pop("manifest.json")), members


def rezipped(manifest, members, *, new_checksums=True):
    members = {"manifest.json": json.dumps(manifest, separators=(",", ":")).encode(), **members}
    if new_checksums:
        del members["SHA256SUMS"]
        lines = [f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in members.items()]
        members["SHA256SUMS"] = "".join(lines)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def places(tree):
    """Every (container, key) of a JSON tree."""
    if isinstance(tree, dict | list):
        for key in tree if isinstance(tree, dict) else range(len(tree)):
            yield tree, key
            yield from places(tree[key])


def parts(tree, tag):
    return [holder for holder, key in places(tree) if key == "$type" and holder[key] == tag]

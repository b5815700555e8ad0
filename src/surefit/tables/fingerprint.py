import hashlib


def fingerprint(frame):
    return hashlib.sha256(frame.write_csv().encode()).hexdigest()[:16]

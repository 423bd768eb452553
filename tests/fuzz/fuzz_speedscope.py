import json

FRAMES = [{"name": "main_[k]", "file": "a"}, {"name": "work", "file": "a.py", "line": 3}]
SAMPLED = {"name": "a", "unit": "none", "samples": [[0], [0, 1], []], "weights": [1, 0.5, 2]}
EVENTED = {"name": "b", "unit": "seconds",
           "events": [{"type": "O", "frame": 1, "at": 1}, {"type": "C", "frame": 1, "at": 2.5}]}


def seeds():
    for profiles in [SAMPLED], [EVENTED], [EVENTED, SAMPLED, EVENTED]:
        yield json.dumps({"shared": {"frames": FRAMES}, "profiles": profiles})

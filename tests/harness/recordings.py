"""Recordings that tests write without kprof."""

from .paths import ROOT
from .process import run


def encode_recording(text):
    """The bytes of a Profile message, which protoc encodes from its text format."""
    return run("protoc-c", "--encode=pb.Profile", "user/format/pprof/profile.proto", cwd=ROOT,
               input=text.encode(), text=False).stdout

"""The .NET runtimes that tests profile, from conda-forge, and C# programs for them."""

import hashlib
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from ..conda import conda_prefix
from ..debian import locked
from ..paths import BUILD, WORKLOADS
from ..process import run
from ..workload import build_workload

VERSIONS = ["8", "9", "10"]
FRAMEWORK = "Microsoft.NETCore.App"
MADE_CLR_STACK = ["Program.Main (Shop.dll)", *["Shop.Cart.Total (Shop.dll)"] * 300,
                  "Shop.Cart.Add (Shop.dll)", "count (dynamic)"]
# Without ICU, and with no sockets left in /tmp by a process that is killed.
ENV = {"DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
       "DOTNET_EnableDiagnostics": "0"}


@dataclass
class Dotnet:
    root: Path

    @classmethod
    def named(cls, version):
        """The newest has the SDK too."""
        package = "dotnet-sdk" if version == VERSIONS[-1] else "dotnet-runtime"
        return cls(conda_prefix(f"dotnet-{version}", f"{package}={version}") / "lib/dotnet")

    @property
    def program(self):
        return self.root / "dotnet"

    @property
    def framework(self):
        return next(self.root.glob(f"shared/{FRAMEWORK}/*"))

    @property
    def references(self):
        """The compiler's options for the framework's assemblies."""
        return [f"-r:{path}" for path in sorted(self.framework.glob("System*.dll"))]

    def command(self, source, *args):
        """Runs a program of tests/workloads/dotnet."""
        return [self.program, build_assembly(source), *args]


def build_made_clr():
    """A program that passes for .NET, for the tests that may not use conda-forge."""
    return build_workload(["dotnet/made_clr.c", "../unit/runtime/made_dotnet.c"], "-rdynamic", "-s")


def sdk_file(pattern):
    return next(Dotnet.named(VERSIONS[-1]).root.glob(pattern))


def compiler():
    """The C# compiler's command. The SDK's own commands would want the network and a home."""
    return [sdk_file("dotnet"), sdk_file("sdk/*/Roslyn/bincore/csc.dll"), "-nologo"]


def build_assembly(source, *libraries, version=VERSIONS[0]):
    """Compiles NAME.cs for that version and later ones, and returns NAME.dll, which is shared."""
    source = WORKLOADS / "dotnet" / source
    digest = hashlib.sha256(source.read_bytes() + repr((libraries, version)).encode())
    assembly = BUILD / "workloads" / digest.hexdigest()[:16] / f"{source.stem}.dll"
    config = assembly.with_suffix(".runtimeconfig.json")
    with locked(assembly.parent):
        if not config.exists():
            assembly.parent.mkdir(exist_ok=True)
            run(*compiler(), "-optimize", "-unsafe", f"-out:{assembly}", source,
                *Dotnet.named(version).references, *(f"-r:{path}" for path in libraries), env=ENV)
            for path in libraries:
                shutil.copy(path, assembly.parent)
            config.write_text(json.dumps({"runtimeOptions": {
                "rollForward": "Major",
                "framework": {"name": FRAMEWORK, "version": f"{version}.0.0"}}}))
    return assembly


def publish(dotnet, source, folder, form="folder"):
    """Makes a program that has its own runtime, as `dotnet publish --self-contained` does.

    `form` is "folder", or for the SDK's own version "bundle" or "compressed": a single file.
    """
    assembly = build_assembly(source)
    parts = folder if form == "folder" else folder / "parts"
    shutil.copytree(dotnet.framework, parts, ignore=shutil.ignore_patterns("*.json", ".*"))
    shutil.copy(assembly, parts)
    shutil.copy(next(dotnet.root.glob("host/fxr/*/libhostfxr.so")), parts)
    (parts / f"{assembly.stem}.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {
        "includedFrameworks": [{"name": FRAMEWORK, "version": dotnet.framework.name}]}}))
    publisher = build_assembly("Publish.cs", sdk_file("sdk/*/Microsoft.NET.HostModel.dll"),
                               version=VERSIONS[-1])
    host = sdk_file("packs/**/apphost" if form == "folder" else "packs/**/singlefilehost")
    run(sdk_file("dotnet"), publisher, form, host, parts, assembly.stem, folder, env=ENV)
    return folder / assembly.stem


def publish_as_unknown_version(source, folder):
    """The same, with a runtime that calls itself .NET 7."""
    program = publish(Dotnet.named("8"), source, folder)
    library = folder / "libcoreclr.so"
    library.write_bytes(library.read_bytes().replace(b"@(#)Version 8.", b"@(#)Version 7."))
    return program


def large_source(classes):
    """C# for the compiler to work on: generics, lambdas, queries, patterns and async methods."""
    return "using System; using System.Linq; using System.Collections.Generic;\n" + "".join(f"""
        namespace Shop{n % 20} {{
        public record Item{n}(string Name, decimal Price, int Count);
        public class Cart{n}<T> where T : IComparable<T> {{
            readonly Dictionary<string, List<Item{n}>> items = new();
            public decimal Total => items.Values.SelectMany(list => list)
                .Where(item => item.Count > {n}).Sum(item => item.Price * item.Count);
            public IEnumerable<string> Names() {{
                foreach (var name in from pair in items from item in pair.Value
                                     orderby item.Price select $"{{pair.Key}}: {{item.Name}}")
                    yield return name;
            }}
            public async System.Threading.Tasks.Task<int> Rank(object what, T least) {{
                await System.Threading.Tasks.Task.Yield();
                try {{
                    return what switch {{
                        Item{n} {{ Count: > 0 and < 9 }} item => item.Count,
                        T other when other.CompareTo(least) > 0 => {n},
                        string text => text.Split(',').Max(part => part.Length),
                        _ => throw new ArgumentException(nameof(what)) }};
                }} finally {{ items.Clear(); }}
            }}
        }} }}""" for n in range(classes))

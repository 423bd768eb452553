"""Real Java programs, and async-profiler, for tests outside CI. They need Maven and micromamba."""

import zipfile

from ..debian import locked
from .java import Jdk
from ..paths import CACHE, HOST_ARCH, WORKLOADS
from ..process import free_port, run, tool

ASYNC_PROFILER = "tools.profiler:async-profiler:4.1"
SPRING = "org.springframework.boot:spring-boot-starter-web:3.3.4"


def maven_jars(coordinates):
    """A folder in the cache with an artifact and all that it depends on."""
    group, artifact, version = coordinates.split(":")
    project = CACHE / "maven" / f"{artifact}-{version}"
    with locked(project):
        if not (project / "lib").exists():
            project.mkdir(exist_ok=True)
            (project / "pom.xml").write_text(
                "<project><modelVersion>4.0.0</modelVersion><groupId>kprof</groupId>"
                "<artifactId>test</artifactId><version>1</version><dependencies><dependency>"
                f"<groupId>{group}</groupId><artifactId>{artifact}</artifactId>"
                f"<version>{version}</version></dependency></dependencies></project>")
            run(tool("mvn"), "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=draft",
                cwd=project, timeout=900)
            (project / "draft").rename(project / "lib")
    return project / "lib"


def async_profiler(folder, options):
    """The JVM's option that loads it."""
    member = f"linux-{'x64' if HOST_ARCH == 'amd64' else HOST_ARCH}/libasyncProfiler.so"
    with zipfile.ZipFile(next(maven_jars(ASYNC_PROFILER).glob("*.jar"))) as jar:
        return f"-agentpath:{jar.extract(member, folder)}={options}"


def javac_on_itself(folder, package=""):
    """Java 21's compiler on its own source, or on a package of it. JVM options go at index 1."""
    home = Jdk.conda(21).home
    with zipfile.ZipFile(home / "lib/src.zip") as sources:
        names = [name for name in sources.namelist() if name.endswith(".java")
                 and name.startswith(f"jdk.compiler/com/sun/{package}")]
        sources.extractall(folder, names)
    return [home / "bin/java", "-Xmx600m", "-XX:-UsePerfData", "com.sun.tools.javac.Main",
            "-nowarn",
            "-proc:none", "-d", folder / "classes", "--patch-module",
            f"jdk.compiler={folder}/jdk.compiler", *(folder / name for name in names)]


def spring_service(folder):
    """A command that serves on loopback, with JVM options at index 1, and one that loads it."""
    jars, port = maven_jars(SPRING), free_port()
    run(tool("javac"), "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", f"{jars}/*", "-d", folder,
        WORKLOADS / "java/service/Shop.java", timeout=300)
    return ([tool("java"), "-Xmx256m", "-XX:-UsePerfData", "-cp", f"{folder}:{jars}/*", "shop.Shop",
             "--server.address=127.0.0.1", f"--server.port={port}", "--logging.level.root=error",
             "--spring.main.banner-mode=off"],
            [tool("wrk"), "-t1", "-c4", "-d1000", f"http://127.0.0.1:{port}/items/20"])

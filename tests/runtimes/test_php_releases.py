"""Each release of PHP that has a package, a threaded build, and WordPress under FPM."""

import re
import shutil

import pytest

from e2e.runtimes.test_php import *  # noqa: F401, F403 (they run with the fixtures below)
from harness import ROOT, build_workload, run, wait_for
from harness.debian import unpacked
from harness.paths import HOST_ARCH
from harness.runtimes.phps import IN_PHP, MODES, SCENES, Fpm, Php
from harness.runtimes.phps import scene_frames as frames

CONFIG = """<?php
define('DB_NAME', 'shop');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_HOST', 'localhost:{socket}');
define('DISABLE_WP_CRON', true);
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('WP_CONTENT_DIR', '{content}');
$table_prefix = 'wp_';
require_once ABSPATH . 'wp-settings.php';
"""
# It sends no mail, and a plug-in refuses every HTTP request that it would make.
INSTALL = """define('WP_INSTALLING', true);
define('WP_SITEURL', 'http://localhost');
function wp_new_blog_notification() {}
require 'wp-load.php';
require 'wp-admin/includes/upgrade.php';
wp_install('Shop', 'admin', 'admin@example.com', false);
"""
OFFLINE = "<?php add_filter('pre_http_request', fn() => new WP_Error('offline', 'offline'));"


@pytest.fixture(scope="module", params=["7.4", "8.0", "8.1", "debian", "8.4", "8.5", "threaded"])
def php(request):
    return Php.named(request.param)


@pytest.fixture(scope="module", params=MODES)
def mode(request):
    return request.param


def test_offsets_are_those_of_the_headers(php):
    program = build_workload(["php/offsets.c", ROOT / "user/runtime/php/versions.c"], "-w",
                             "-D_GNU_SOURCE", f"-I{ROOT}/user", f"-I{ROOT}/include", *php.includes)
    assert re.fullmatch(r"\d\d checked\n", run(program).stdout)


def test_older_release_gets_native_frames_and_a_note(kprof):
    result = kprof.record("--", *Php.named("7.3").command(), "-r", "for ($i = 3e7; $i--;);")
    assert result.folded.count("execute_ex") and not result.folded.count(re.compile(r"\{main}"))
    assert "this version or build: PHP 7.3.33 (" in result.stderr


def test_compiled_code_under_a_deep_native_stack_is_stepped_over_in_bpf(kprof, php):
    result = kprof.record("--no-inline", "--", *php.command("tracing"), SCENES, 0.6, "nested")
    whole = result.folded.where(lambda stack: "[truncated]" not in stack)
    assert whole.count(*frames(*["nest"] * 101, "spin")) > 100 and result.stats["walked_samples"]


@pytest.fixture
def wordpress(spawn, public_dir):
    """Debian's WordPress, installed, with a MariaDB that listens only on a socket of its own."""
    packages = ["wordpress", "wordpress-theme-twentytwentythree", "php-getid3"]
    shipped = unpacked("wordpress", HOST_ARCH, packages) / "usr/share/wordpress"
    site, data, socket = (public_dir / name for name in ("site", "data", "db.sock"))
    shutil.copytree(shipped, site, symlinks=True)
    (site / "wp-config.php").write_text(CONFIG.format(socket=socket, content=site / "wp-content"))
    (site / "wp-content/mu-plugins").mkdir(exist_ok=True)
    (site / "wp-content/mu-plugins/offline.php").write_text(OFFLINE)
    (data / "shop").mkdir(parents=True)
    spawn("/usr/sbin/mariadbd", "--no-defaults", f"--datadir={data}", f"--socket={socket}",
          "--skip-networking", "--skip-grant-tables", "--user=root")
    wait_for(socket.exists, "MariaDB")
    run("php", "-r", INSTALL, cwd=site)
    return site / "index.php"


@pytest.mark.parametrize("options", [[], ["-dopcache.jit_buffer_size=64M", "-dopcache.jit=tracing"],
                                     ["-dopcache.enable=0"]], ids=["default", "jit", "no_opcache"])
def test_wordpress_s_stacks_are_whole_and_have_php_frames(kprof, spawn, public_dir, wordpress,
                                                          options):
    fpm = Fpm(spawn, public_dir, "-dopcache.file_update_protection=0", *options, requests_each=10)
    running = kprof.start_record("-p", fpm.pid, "-F", 999, "-o", "-", "-o", "site.pb.zst")
    for _ in range(30):
        assert b"Hello world!" in fpm.get(wordpress, HTTP_HOST="localhost", REQUEST_URI="/")
    result = running.stop()
    # Between requests, a worker runs no PHP code.
    serving = result.folded.where(lambda stack: {"zend_execute", "[truncated]"} & set(stack))
    good = serving.through("{main} (index.php)").where(lambda stack: "[truncated]" not in stack)
    print(f"{good.total} of {serving.total}; {result.folded.total} all; {result.stats['causes']}")
    assert serving.total > 500 and good.total >= 0.99 * serving.total
    assert good.count("WP_Hook::apply_filters (class-wp-hook.php)", IN_PHP)

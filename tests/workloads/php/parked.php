<?php
// parked.php once|again FILE: waits under many kinds of call, and writes its own backtrace to FILE.

namespace Shop;

function park() {
    $trace = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS);
    array_unshift($trace, ['function' => 'usleep', 'file' => __FILE__, 'line' => __LINE__ + 3]);
    file_put_contents($GLOBALS['argv'][2], json_encode($trace));
    echo "ready\n";
    while (true) usleep($GLOBALS['argv'][1] == 'once' ? 1000000000 : 5000);
}

trait Pays {
    function pay() {
        eval('Shop\park();');
    }
}

class Base {
    use Pays;

    function __toString() {
        $this->pay();
    }

    function __call($name, $arguments) {
        return implode(',', [$this, $this]);
    }

    static function größe() {
        return (new static)->missing();
    }
}

class Cart extends Base {
    function __get($name) {
        $closure = function () {
            return static::größe();
        };
        return $closure();
    }
}

function first() { yield (new Cart)->price; }
function second() { yield from first(); }
function third() { yield from second(); }
function fourth() { yield from third(); }

function start() {
    $numbers = [1, 2];
    usort($numbers, [new class { function compare() { fourth()->current(); } }, 'compare']);
}

file_put_contents("$argv[2].php", "<?php\n\nShop\\start();");
$include = fn() => require "$argv[2].php";
PHP_VERSION_ID >= 80100 ? (new \Fiber($include))->start() : $include();

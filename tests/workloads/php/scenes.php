<?php
// scenes.php SECONDS SCENE...: plays each scene for that much CPU time.

function cpu_seconds() {
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']
        + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
}

function spin($seconds) {
    $sum = 0;
    for ($end = cpu_seconds() + $seconds; cpu_seconds() < $end;) {
        for ($i = 0; $i < 50000; $i++) $sum = ($sum * 31 + $i) % 1000003; // at spin
    }
    return $sum;
}

class Cart {
    function total($seconds) {
        return spin($seconds) + 1; // at Cart::total
    }

    static function tax($seconds) {
        return spin($seconds) + 2;
    }
}

function split_time($seconds) {
    for ($end = cpu_seconds() + $seconds; cpu_seconds() < $end;) {
        (new Cart)->total(0.015);
        Cart::tax(0.005);
    }
}

function mapped($seconds) {
    return spin($seconds);
}

function callback($seconds) {
    array_map('mapped', [$seconds]);
}

function hashes($seconds) {
    $texts = array_fill(0, 10, str_repeat('x', 100000));
    for ($end = cpu_seconds() + $seconds; cpu_seconds() < $end;) array_map('md5', $texts);
}

function matches($seconds) {
    $text = str_repeat('ab cd ', 3000);
    for ($end = cpu_seconds() + $seconds; cpu_seconds() < $end;) preg_match('/\w+ \w+\d/', $text);
}

function inner($seconds) { yield spin($seconds); }
function middle($seconds) { yield from inner($seconds); }
function outer($seconds) { yield from middle($seconds); }

function generators($seconds) {
    foreach (outer($seconds) as $_);
}

function fibers($seconds) {
    if (PHP_VERSION_ID >= 80100) (new Fiber('mapped'))->start($seconds);
}

class Guard {
    public $seconds;

    function __destruct() {
        spin($this->seconds);
    }
}

function guarded($seconds) {
    $guard = new Guard;
    $guard->seconds = $seconds;
}

// The destructor runs when guarded() has left the chain of frames, but not yet the native stack.
function destructs($seconds) {
    array_map('guarded', [$seconds]);
}

function tiny($number) {
    return $number + 1;
}

function calls($seconds) {
    $numbers = range(1, 5000);
    for ($end = cpu_seconds() + $seconds; cpu_seconds() < $end;) array_map('tiny', $numbers);
}

// Changing types make compiled code leave its traces, and references make it call its stubs.
function churn($seconds) {
    $values = [1, 2.5, '3', true, null, [4]];
    $target = 0;
    $alias = &$target;
    for ($end = cpu_seconds() + $seconds; cpu_seconds() < $end;) {
        for ($i = 0; $i < 20000; $i++) {
            $alias = $values[$i % 6];
            if (!is_array($target)) $alias = $target + $i;
        }
    }
}

function descend($depth, $seconds) {
    return $depth ? descend($depth - 1, $seconds) + 1 : spin($seconds);
}

function deep($seconds) {
    descend(300, $seconds);
}

function nest($depth, $seconds) {
    return $depth ? array_map('nest', [$depth - 1], [$seconds]) : spin($seconds);
}

function nested($seconds) {
    nest(100, $seconds);
}

function naps($seconds) {
    for ($i = 0; $i < 20; $i++) usleep((int)($seconds * 1e6 / 20));
}

echo "ready\n";
foreach (array_slice($argv, 2) as $scene) $scene((float)$argv[1]);

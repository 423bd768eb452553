def seeds():
    yield ("# hostname : a\n# reference time: x = 1798690997.8 (TOD) = 50.3 (monotonic)\n"
           "my app 10/11 [001] U 50.000000: 1 page-faults:u:\n"
           "\tffffffff81000010 read+0x1f ([kernel.kallsyms])\n  a.c:1\n"
           "\t            1130 get (inlined)\n\t            1130 [unknown] (/a (deleted))\n\n"
           "a 10 51.000000: PERF_RECORD_LOST lost 5\n"
           "   dd 12 52.500000: 3000 cpu-clock: 0 401136 add (/tmp/perf-1.map)\n")
    yield "a 1 20 cycles:\n\t            1130 f\n\na 1 30 cycles:\n\t            1130 g\n"
    yield "\n\t            1130 f\n\n\t            1130 g\n".encode("utf-16")

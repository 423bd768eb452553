def seeds():
    yield ("@a[, cat]: 1\n@a[\n    read+20\n    ret_from_fork+1\n, \n\t7f12ab34 f+3 (/a)\n"
           ", cat, 7]: 5\n@[\n    main\n]:\n[1, 2) 3 |@|\n")
    yield "Tracing off-CPU time (us)\n    read_[k]\n    --\n    f\n    -     cat (7)\n        5\n"
    yield ("[1:2:3] Top 1 stacks with outstanding allocations:\n\taddr = 10 size = 8\n"
           "\t8 bytes in 1 allocations from stack\n\t\t0xff10\tf+0x1 [kernel]\n\t\tg\n")
    yield "  b'send'\n    b'nc' [7]\n    3\n"

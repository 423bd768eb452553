def seeds():
    yield ("@a[, cat]: 1\n@a[\n    read+20\n    ret_from_fork+1\n, \n\t7f12ab34 f+3 (/a)\n"
           ", cat, 7]: 5\n@[\n    main\n]:\n[1, 2) 3 |@|\n")
    yield "Tracing off-CPU time (us)\n    read_[k]\n    --\n    f\n    -     cat (7)\n        5\n"
    yield "  b'send'\n    b'nc' [7]\n    3\n"

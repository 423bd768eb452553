def seeds():
    yield ("ffffffff81000000 T _stext\nffffffff81000010 t __pfx_f\nffffffff81000020 W f\n"
           "ffffffff81000020 t g\nffffffff81000040 T _etext\nffffffff82000000 D data\n"
           "ffffffffc0002000 t b\t[two]\nffffffffc0001000 t $x\t[one]\n"
           "ffffffffc0001000 t a\t[one]\nffffffffc0003000 t bpf_prog_0_p\t[bpf]\n")
